import { mkdtempSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { codeOf, LakejoinError, messageOf } from './errors.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

export const SCRATCH_REMEDY = 'Point TMPDIR at a writable folder with room for the files that the command reads.';

/** Lends a private folder, and removes it however the work or the process ends. */
export async function inScratchFolder<Result>(work: (folder: string) => Promise<Result>): Promise<Result> {
  let folder: string | undefined;
  function remove(): void {
    if (folder) removeFolder(folder);
    process.off('exit', remove);
    for (const signal of SIGNALS) process.off(signal, onSignal);
  }
  // Another listener will end the work in its own way. With none, the process dies as it would have without us.
  function onSignal(signal: NodeJS.Signals): void {
    if (process.listenerCount(signal) > 1) return;
    remove();
    process.kill(process.pid, signal);
  }
  process.on('exit', remove);
  // First in line, since the others may stop listening when they are called.
  for (const signal of SIGNALS) process.prependListener(signal, onSignal);
  try {
    folder = createFolder();
    return await work(folder);
  } finally {
    remove();
  }
}

function createFolder(): string {
  try {
    return mkdtempSync(join(tmpdir(), 'lakejoin-'));
  } catch (cause) {
    throw new LakejoinError('unavailable', `Cannot create a scratch folder: ${messageOf(cause)}`, SCRATCH_REMEDY, {
      cause,
    });
  }
}

function removeFolder(folder: string): void {
  // Other threads may still be creating files. Once the folder has another name, they cannot.
  const doomed = `${folder}-removed`;
  try {
    renameSync(folder, doomed);
  } catch (error) {
    if (codeOf(error) !== 'ENOENT') throw error;
  }
  rmSync(doomed, { recursive: true, force: true, maxRetries: 3 });
}
