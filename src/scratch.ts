import { mkdtempSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { codeOf, LakejoinError, messageOf } from './errors.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

export const SCRATCH_REMEDY = 'Point TMPDIR at a writable folder with room for the files that the command reads.';

const folders = new Set<string>();
let mayListenForSignals = false;

/** For the command, which owns its process. The library leaves signals to its caller. */
export function removeScratchOnSignals(): void {
  mayListenForSignals = true;
}

/** Lends a private folder, and removes it when the work ends or the process exits. */
export async function inScratchFolder<Result>(work: (folder: string) => Promise<Result>): Promise<Result> {
  const { path, remove } = openScratchFolder();
  try {
    return await work(path);
  } finally {
    remove();
  }
}

/** As `inScratchFolder`, for work that is not one call. */
export function openScratchFolder(): { path: string; remove: () => void } {
  // Before the folder exists, so that no signal comes between the two.
  if (folders.size === 0) startListening();
  try {
    const path = createFolder();
    folders.add(path);
    return { path, remove: () => release(path) };
  } finally {
    if (folders.size === 0) stopListening();
  }
}

function release(folder: string): void {
  try {
    removeFolder(folder);
  } finally {
    folders.delete(folder);
    if (folders.size === 0) stopListening();
  }
}

function releaseAll(): void {
  folders.forEach(release);
}

function startListening(): void {
  process.on('exit', releaseAll);
  // First in line, since the others may stop listening when they are called.
  if (mayListenForSignals) for (const signal of SIGNALS) process.prependListener(signal, onSignal);
}

function stopListening(): void {
  process.off('exit', releaseAll);
  for (const signal of SIGNALS) process.off(signal, onSignal);
}

/** Another listener will end the work in its own way. With none, the process dies as it would have without us. */
function onSignal(signal: NodeJS.Signals): void {
  if (process.listenerCount(signal) > 1) return;
  releaseAll();
  process.kill(process.pid, signal);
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
