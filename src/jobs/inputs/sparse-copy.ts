/**
 * A local copy of a Parquet object that has its footer, and holes in place of the columns that no one has asked for.
 *
 * A hole is never read as data. Each is a whole column chunk or the start of one, where a reader expects a Thrift
 * header, and zeros are a header that lacks its required fields.
 */
import { closeSync, openSync, writeFileSync, writeSync } from 'node:fs';
import type { DatasetConfig } from '../../config/jobs-config.js';
import { LakejoinError } from '../../errors.js';
import { diskFailure, readRange } from '../../storage/disk.js';
import type { S3Ranges } from '../../storage/s3-ranges.js';
import type { S3Store } from '../../storage/s3-store.js';
import type { ByteRange, ListedObject } from '../../storage/store.js';
import { type ColumnChunk, columnChunksOf, MAGIC, rangesAround, requestsFor, TRAILER_BYTES } from './column-chunks.js';
import { datasetUrl, rewritten } from './dataset.js';

/** Most footers come with the first request, and so do small files. */
const TAIL_BYTES = 128 * 1024;
/** Bytes that cost about as much as a request. */
const GAP_BYTES = 256 * 1024;
const REQUEST_BYTES = 16 * 2 ** 20;

export type ColumnChoice = (path: ColumnChunk['path']) => boolean;

export interface Origin {
  readonly dataset: DatasetConfig;
  readonly store: S3Store;
  readonly stop: AbortSignal;
}

export class SparseCopy {
  readonly #origin: Origin;
  readonly #object: ListedObject;
  readonly #file: string;
  readonly #ranges: S3Ranges;
  #version: string | undefined;
  #footer: ByteRange | undefined;
  /** The copy has everything from here on. */
  #tailStart: number;

  constructor(origin: Origin, object: ListedObject, file: string) {
    this.#origin = origin;
    this.#object = object;
    this.#file = file;
    this.#ranges = origin.store.rangesOf(object.key);
    this.#tailStart = object.size;
  }

  async fetchFooter(): Promise<void> {
    const { key, size } = this.#object;
    const notParquet = (): LakejoinError => unreadable(this.#origin.dataset, key, 'it does not end as Parquet does');
    if (size < MAGIC.length + TRAILER_BYTES) throw notParquet();
    this.#writing(() => writeFileSync(this.#file, MAGIC));
    await this.#extendTail(Math.max(size - TAIL_BYTES, 0));
    const trailer = await readRange(this.#file, size - TRAILER_BYTES, TRAILER_BYTES);
    const length = trailer.readUInt32LE();
    const start = size - TRAILER_BYTES - length;
    if (trailer.toString('latin1', 4) !== MAGIC || start < MAGIC.length) throw notParquet();
    await this.#extendTail(start);
    this.#footer = { start, end: start + length };
  }

  /** What to fetch, all of it, before these columns are read. */
  async requestsFor(isWanted: ColumnChoice): Promise<ByteRange[]> {
    const { start, end } = this.#footer!;
    const chunks = columnChunksOf(await readRange(this.#file, start, end - start), start);
    const holes = chunks.filter(({ path }) => !isWanted(path));
    return requestsFor(rangesAround(holes, { start: MAGIC.length, end: this.#tailStart }), GAP_BYTES, REQUEST_BYTES);
  }

  async fetch(range: ByteRange): Promise<void> {
    const { dataset, stop } = this.#origin;
    stop.throwIfAborted();
    const descriptor = this.#writing(() => openSync(this.#file, 'r+'));
    let isOpen = true;
    try {
      // Writing to the page cache takes less than handing the piece to another thread.
      const version = await this.#ranges.read(range, (piece, position) => {
        stop.throwIfAborted();
        // A request that has timed out may still deliver.
        for (let done = 0; isOpen && done < piece.length;) {
          done += this.#writing(() => writeSync(descriptor, piece, done, piece.length - done, position + done));
        }
      });
      if (version === undefined || version !== (this.#version ??= version)) throw rewritten(dataset);
    } finally {
      isOpen = false;
      closeSync(descriptor);
    }
  }

  async #extendTail(start: number): Promise<void> {
    if (start >= this.#tailStart) return;
    await this.fetch({ start, end: this.#tailStart });
    this.#tailStart = start;
  }

  #writing<Result>(work: () => Result): Result {
    try {
      return work();
    } catch (cause) {
      throw diskFailure(`write ${this.#file}`, cause);
    }
  }
}

export function unreadable(dataset: DatasetConfig, key: string, reason: string): LakejoinError {
  return new LakejoinError(
    'fatal',
    `The file ${datasetUrl(dataset)}/${key} of the dataset ${dataset.name} cannot be read: ${reason.replace(/\.$/, '')}.`,
    'Write the partition again. A file that holds no data must have a name that starts with _ or a dot.',
    { summary: `A file of the dataset ${dataset.name} is damaged, or is not Parquet.` },
  );
}
