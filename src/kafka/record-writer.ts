import type { Message } from './message.js';
import { AT, checksumOf, MAGIC, TRANSACTIONAL } from './record-batch.js';

export type Outgoing = Pick<Message, 'timestamp' | 'key' | 'value' | 'headers'>;

export interface Author {
  readonly producerId: bigint;
  readonly producerEpoch: number;
  readonly isTransactional: boolean;
}

/** Kafka's default limit. Larger batches would save little. */
const BATCH_BYTES = 2 ** 20;
/** Timestamps further apart go in separate batches, so that deltas are exact as numbers. */
const LARGEST_DELTA = 2 ** 50;

/** The size of a batch that holds only this record, which is what a topic limits. */
export function sizeAlone(record: Outgoing): number {
  const size = bodySize(record, 0, 0);
  return AT.records + varintSize(size) + size;
}

export interface Encoding {
  readonly maxBytes: number;
  readonly author: Author;
  readonly sequence: number;
  readonly allocate?: (bytes: number) => Buffer;
}

/** Encodes as many records from `start` as fit in `maxBytes`, and at least one. */
export function encodeBatch(
  records: readonly Outgoing[],
  start: number,
  { maxBytes, author, sequence, allocate = (bytes) => Buffer.allocUnsafe(bytes) }: Encoding,
): { data: Buffer; count: number } {
  const baseTimestamp = records[start]!.timestamp;
  const planned: { record: Outgoing; delta: number; size: number }[] = [];
  let [total, maxTimestamp]: [number, bigint] = [AT.records, baseTimestamp];
  for (let record; (record = records[start + planned.length]);) {
    const delta = Number(record.timestamp - baseTimestamp);
    if (Math.abs(delta) > LARGEST_DELTA) break;
    const size = bodySize(record, delta, planned.length);
    if (planned.length > 0 && total + varintSize(size) + size > Math.min(maxBytes, BATCH_BYTES)) break;
    planned.push({ record, delta, size });
    total += varintSize(size) + size;
    if (record.timestamp > maxTimestamp) maxTimestamp = record.timestamp;
  }

  const data = allocate(total);
  data.writeBigInt64BE(0n, AT.baseOffset);
  data.writeInt32BE(total - AT.leaderEpoch, AT.length);
  data.writeInt32BE(-1, AT.leaderEpoch);
  data.writeInt8(MAGIC, AT.magic);
  data.writeInt16BE(author.isTransactional ? TRANSACTIONAL : 0, AT.attributes);
  data.writeInt32BE(planned.length - 1, AT.lastOffsetDelta);
  data.writeBigInt64BE(baseTimestamp, AT.baseTimestamp);
  data.writeBigInt64BE(maxTimestamp, AT.maxTimestamp);
  data.writeBigInt64BE(author.producerId, AT.producerId);
  data.writeInt16BE(author.producerEpoch, AT.producerEpoch);
  data.writeInt32BE(sequence, AT.baseSequence);
  data.writeInt32BE(planned.length, AT.count);
  let at: number = AT.records;
  planned.forEach(({ record, delta, size }, index) => {
    at = writeVarint(data, at, size);
    // The record's attributes are unused.
    data[at++] = 0;
    at = writeVarint(data, writeVarint(data, at, delta), index);
    at = writeField(data, writeField(data, at, record.key), record.value);
    at = writeVarint(data, at, record.headers.length);
    for (const [name, value] of record.headers) at = writeField(data, writeField(data, at, name), value);
  });
  data.writeUInt32BE(checksumOf(data), AT.crc);
  return { data, count: planned.length };
}

function bodySize({ key, value, headers }: Outgoing, delta: number, index: number): number {
  let size = 1 + varintSize(delta) + varintSize(index) + fieldSize(key) + fieldSize(value) + varintSize(headers.length);
  for (const [name, content] of headers) size += fieldSize(name) + fieldSize(content);
  return size;
}

function fieldSize(field: Buffer | null): number {
  return field ? varintSize(field.length) + field.length : 1;
}

function writeField(data: Buffer, at: number, field: Buffer | null): number {
  if (!field) return writeVarint(data, at, -1);
  const start = writeVarint(data, at, field.length);
  data.set(field, start);
  return start + field.length;
}

function zigzag(value: number): number {
  return value < 0 ? -2 * value - 1 : 2 * value;
}

function varintSize(value: number): number {
  let size = 1;
  for (let rest = zigzag(value); rest >= 0x80; rest = Math.floor(rest / 0x80)) size++;
  return size;
}

function writeVarint(data: Buffer, at: number, value: number): number {
  let rest = zigzag(value);
  for (; rest >= 0x80; rest = Math.floor(rest / 0x80)) data[at++] = (rest % 0x80) | 0x80;
  data[at] = rest;
  return at + 1;
}
