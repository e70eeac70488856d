import { mkdir, open } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { Readable } from 'node:stream';
import { codeOf, LakejoinError, messageOf } from '../errors.js';

/** The codes with which a path says that nothing is there. */
export const ABSENT = ['ENOENT', 'ENOTDIR'];

const MOST_FOLDER_RACES = 100;

/** Gives `undefined` where the operation fails with one of the codes. */
export async function ignoring<Result>(codes: readonly string[], work: Promise<Result>): Promise<Result | undefined> {
  try {
    return await work;
  } catch (error) {
    if (codes.includes(codeOf(error) ?? '')) return undefined;
    throw error;
  }
}

export async function succeeds(codes: readonly string[], work: Promise<unknown>): Promise<boolean> {
  const done = work.then(() => true);
  return (await ignoring(codes, done)) ?? false;
}

/** Flushes a file's content, or the names in a folder. */
export async function flush(path: string): Promise<void> {
  const handle = await open(path, 'r');
  try {
    await handle.sync();
  } finally {
    await handle.close();
  }
}

/** Creates an entry in a folder, making the folder as often as needed: a delete may remove it while it is empty. */
export async function inFolder<Result>(folder: string, create: () => Promise<Result>): Promise<Result> {
  for (let races = 0; ; races++) {
    try {
      return await create();
    } catch (error) {
      if (codeOf(error) !== 'ENOENT' || races === MOST_FOLDER_RACES) throw error;
    }
    await ignoring(['ENOENT'], makeFolder(folder));
  }
}

async function makeFolder(folder: string): Promise<void> {
  const outermost = await mkdir(folder, { recursive: true });
  if (outermost === undefined) return;
  for (let made = folder; made.length >= outermost.length; made = dirname(made)) await flush(dirname(made));
}

export function readRange(file: string, position: number, length: number): Promise<Buffer> {
  return onDisk(`read ${file}`, async () => {
    const handle = await open(file, 'r');
    try {
      const { buffer, bytesRead } = await handle.read(Buffer.allocUnsafe(length), 0, length, position);
      if (bytesRead < length) throw new Error('the file is shorter than it was');
      return buffer;
    } finally {
      await handle.close();
    }
  });
}

/** Writes a stream to a file. The stream's own failures pass unchanged, so that the disk is not blamed for them. */
export async function save(source: Readable, file: string): Promise<void> {
  const action = `write ${file}`;
  try {
    const handle = await onDisk(action, () => open(file, 'w'));
    try {
      for await (const chunk of source) await onDisk(action, () => handle.appendFile(chunk as Buffer));
    } finally {
      await onDisk(action, () => handle.close());
    }
  } finally {
    source.destroy();
  }
}

/** Runs file operations, and reports their failure as `Cannot <action>`. */
export async function onDisk<Result>(action: string, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (cause) {
    throw diskFailure(action, cause);
  }
}

export function diskFailure(action: string, cause: unknown): LakejoinError {
  if (cause instanceof LakejoinError) return cause;
  const [kind, remedy] = adviceFor(codeOf(cause));
  const summary = `A file cannot be read or written (${codeOf(cause) ?? 'no code'}).`;
  return new LakejoinError(kind, `Cannot ${action}: ${messageOf(cause)}`, remedy, { cause, summary });
}

function adviceFor(code: string | undefined): ['fatal' | 'unavailable', string] {
  switch (code) {
    case 'ENOSPC':
    case 'EDQUOT':
    case 'EFBIG':
      return ['unavailable', 'Free some space on that disk.'];
    case 'EMFILE':
    case 'ENFILE':
      return ['unavailable', 'Raise the limit on open files (ulimit -n).'];
    case 'EACCES':
    case 'EROFS':
      return ['fatal', 'Give this user the right to read and write that folder.'];
    case 'EPERM':
    case 'EXDEV':
    case 'ENOTSUP':
      return ['fatal', 'Keep the whole lake on one file system that has hard links, owned by this user.'];
    case 'ENAMETOOLONG':
      return ['fatal', 'A folder name holds 255 bytes at most. Partition by a column with shorter values.'];
    case 'ENOENT':
    case 'ENOTDIR':
    case 'EISDIR':
    case 'EEXIST':
      return ['fatal', 'Check that the path leads through folders only, and that no other program changes them.'];
    default:
      return ['unavailable', 'Check the health of that disk.'];
  }
}
