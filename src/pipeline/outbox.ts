import { closeSync, openSync, readSync } from 'node:fs';
import { join, relative } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { crc32 } from 'node:zlib';
import type { CommitFiles, Upload } from '../commit/staging.js';
import { mapConcurrently } from '../concurrency.js';

/** The files of a checkpoint that the state has and the lake may not. Checksums spare us flushing them to disk. */
export type Outbox = Record<keyof CommitFiles, readonly (Upload & { readonly checksum: number })[]>;

const CHUNK = Buffer.allocUnsafe(2 ** 18);

export async function sealOutbox(folder: string, { data, last }: CommitFiles): Promise<Outbox> {
  const seal = (uploads: readonly Upload[]): Promise<Outbox['data']> =>
    mapConcurrently(uploads, async ({ key, file }) => ({
      key,
      file: relative(folder, file),
      checksum: await checksumOf(file),
    }));
  return { data: await seal(data), last: await seal(last) };
}

/** Undefined if a file is missing or not as it was sealed. */
export async function openOutbox(folder: string, outbox: Outbox): Promise<CommitFiles | undefined> {
  const intact = await mapConcurrently([...outbox.data, ...outbox.last], async ({ file, checksum }) => {
    return (await checksumOf(join(folder, file)).catch(() => undefined)) === checksum;
  });
  const locate = ({ key, file }: Upload): Upload => ({ key, file: join(folder, file) });
  return intact.every(Boolean) ? { data: outbox.data.map(locate), last: outbox.last.map(locate) } : undefined;
}

/** Most files are small and in the page cache, where a stream costs more than the reading. */
async function checksumOf(file: string): Promise<number> {
  const descriptor = openSync(file, 'r');
  try {
    let checksum = 0;
    for (let length; (length = readSync(descriptor, CHUNK)) > 0; await nextTurn()) {
      checksum = crc32(CHUNK.subarray(0, length), checksum);
    }
    return checksum;
  } finally {
    closeSync(descriptor);
  }
}
