import { createAPI, fetchV13 } from '../packages/kafka.js';
import { Cursor } from './cursor.js';
import type { AbortedTransaction } from './record-batch.js';

export interface Fetched {
  readonly partition: number;
  readonly errorCode: number;
  readonly lastStableOffset: bigint;
  readonly aborted: readonly AbortedTransaction[];
  readonly records: Buffer | null;
  /** The leader's log lacks what was read last. */
  readonly hasDiverged: boolean;
}

export interface FetchReply {
  readonly errorCode: number;
  readonly partitions: readonly Fetched[];
}

const UUID_BYTES = 16;
const DIVERGING_EPOCH_TAG = 0;

/** Leaves the records as bytes. The library would decode and decompress all at once, and misreads tagged fields. */
export const fetchRaw = createAPI<Parameters<typeof fetchV13.createRequest>, FetchReply>(
  fetchV13.api.key,
  fetchV13.api.version,
  fetchV13.createRequest,
  (_correlationId, _key, _version, reader) => parseFetch(reader.buffer.buffer),
);

export function parseFetch(body: Buffer): FetchReply {
  const cursor = new Cursor(body);
  const list = <Item>(read: () => Item): Item[] => cursor.list(cursor.unsignedVarint() - 1, read);
  const transaction = (): AbortedTransaction => {
    const found = { producerId: cursor.int64(), firstOffset: cursor.int64() };
    cursor.tags();
    return found;
  };
  const partition = (): Fetched => {
    const [partition, errorCode] = [cursor.int32(), cursor.int16()];
    const [, lastStableOffset] = [cursor.int64(), cursor.int64(), cursor.int64()];
    const aborted = list(transaction);
    // The preferred replica.
    cursor.int32();
    const records = cursor.bytes(cursor.unsignedVarint() - 1);
    const hasDiverged = cursor.tags().has(DIVERGING_EPOCH_TAG);
    return { partition, errorCode, lastStableOffset, aborted, records, hasDiverged };
  };
  const topic = (): Fetched[] => {
    cursor.skip(UUID_BYTES);
    const partitions = list(partition);
    cursor.tags();
    return partitions;
  };
  // Between the throttle time and the session's id.
  const [, errorCode] = [cursor.int32(), cursor.int16(), cursor.int32()];
  return { errorCode, partitions: list(topic).flat() };
}
