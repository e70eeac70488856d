/**
 * Kafka's record batches, format 2. The client library's own codec turns null into empty bytes, merges headers of one
 * name, and allocates for every field.
 */
import { crc32c, DynamicBuffer } from '../packages/kafka.js';
import { decompress } from './compression.js';
import { Cursor } from './cursor.js';
import type { Message } from './message.js';

/** Where the fields of a batch's header are. */
export const AT = {
  baseOffset: 0,
  length: 8,
  leaderEpoch: 12,
  magic: 16,
  crc: 17,
  attributes: 21,
  lastOffsetDelta: 23,
  baseTimestamp: 27,
  maxTimestamp: 35,
  producerId: 43,
  producerEpoch: 51,
  baseSequence: 53,
  count: 57,
  records: 61,
} as const;

export const MAGIC = 2;
export const TRANSACTIONAL = 0x10;
const CODEC = 0x07;
const LOG_APPEND_TIME = 0x08;
const CONTROL = 0x20;
const ABORT_MARKER = 0;
const NO_HEADERS: Message['headers'] = [];

export interface AbortedTransaction {
  readonly producerId: bigint;
  readonly firstOffset: bigint;
}

export interface StoredBatch {
  /** The offset after it. Compaction may have removed its last records, or all. */
  readonly end: bigint;
  readonly leaderEpoch: number;
  /** Absent for a transaction's marker, and for an aborted batch. */
  readonly data: Buffer | undefined;
}

/** The whole batches of one partition in a fetch, which may end in part of another. */
export function* splitBatches(records: Buffer, aborted: readonly AbortedTransaction[]): Generator<StoredBatch> {
  const ahead = aborted.toSorted((a, b) => Number(b.firstOffset - a.firstOffset));
  const aborting = new Set<bigint>();
  for (let at = 0; at + AT.leaderEpoch <= records.length;) {
    const size = AT.leaderEpoch + records.readUInt32BE(at + AT.length);
    if (at + size > records.length) return;
    const data = records.subarray(at, (at += size));
    if (data[AT.magic] !== MAGIC) throw new Error('its format is older than Kafka 0.11');
    if (data.readUInt32BE(AT.crc) !== checksumOf(data)) throw new Error('its checksum is wrong');

    const end = data.readBigInt64BE(AT.baseOffset) + BigInt(data.readInt32BE(AT.lastOffsetDelta) + 1);
    const attributes = data.readInt16BE(AT.attributes);
    const producerId = data.readBigInt64BE(AT.producerId);
    while (ahead.length > 0 && ahead.at(-1)!.firstOffset < end) aborting.add(ahead.pop()!.producerId);
    if (attributes & CONTROL && decodeBatch(data, 0)[0]?.key?.readInt16BE(2) === ABORT_MARKER) {
      aborting.delete(producerId);
    }
    const isHidden = attributes & CONTROL || (attributes & TRANSACTIONAL && aborting.has(producerId));
    yield { end, leaderEpoch: data.readInt32BE(AT.leaderEpoch), data: isHidden ? undefined : data };
  }
}

export function decodeBatch(data: Buffer, partition: number): Message[] {
  const attributes = data.readInt16BE(AT.attributes);
  const baseOffset = data.readBigInt64BE(AT.baseOffset);
  const baseTimestamp = data.readBigInt64BE(AT.baseTimestamp);
  const appendTime = attributes & LOG_APPEND_TIME ? data.readBigInt64BE(AT.maxTimestamp) : undefined;
  const count = data.readInt32BE(AT.count);
  if (count === 0) return [];

  const cursor = new Cursor(decompress(attributes & CODEC, data.subarray(AT.records)));
  const field = (): Buffer | null => cursor.bytes(cursor.varint());
  const header = (): Message['headers'][number] => [field() ?? Buffer.alloc(0), field()];
  const messages = cursor.list(count, (): Message => {
    // The record's length, and its unused attributes.
    cursor.varint();
    cursor.skip(1);
    const created = BigInt.asIntN(64, baseTimestamp + cursor.varlong());
    const offset = baseOffset + BigInt(cursor.varint());
    const key = field();
    const value = field();
    const headerCount = cursor.varint();
    const headers = headerCount ? cursor.list(headerCount, header) : NO_HEADERS;
    return { partition, offset, timestamp: appendTime ?? created, key, value, headers };
  });
  if (!cursor.isAtEnd) throw new Error('it holds more than its records');
  return messages;
}

export function checksumOf(batch: Buffer): number {
  // The library would copy a plain buffer.
  return crc32c(new DynamicBuffer(batch.subarray(AT.attributes)));
}
