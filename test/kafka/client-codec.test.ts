import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseFetch } from '../../src/kafka/fetch.js';
import { noteOf, parseNote } from '../../src/kafka/group-offsets.js';
import { AT, checksumOf, decodeBatch, splitBatches } from '../../src/kafka/record-batch.js';
import { encodeBatch, type Outgoing, sizeAlone } from '../../src/kafka/record-writer.js';

const RUNS = { seed: 8, numRuns: 1000 };
const author = { producerId: 1n, producerEpoch: 0, isTransactional: false };

const bytes = fc.uint8Array({ maxLength: 150, size: 'max' }).map((it) => Buffer.from(it));
const records = fc.array(
  fc.record({
    timestamp: fc.oneof(fc.bigInt(-1n, 2n ** 63n - 1n), fc.bigInt(-1n, 2n ** 51n), fc.bigInt(-1n, 200n)),
    key: fc.option(bytes),
    value: fc.option(bytes),
    headers: fc.array(fc.tuple(bytes, fc.option(bytes)), { maxLength: 2 }),
  }),
  { minLength: 1 },
);

function encodeAll(all: readonly Outgoing[], maxBytes: number): Buffer[] {
  const batches: Buffer[] = [];
  for (let start = 0; start < all.length;) {
    const { data, count } = encodeBatch(all, start, { maxBytes, author, sequence: start });
    data.writeBigInt64BE(BigInt(start), AT.baseOffset);
    if (count === 1) expect(data.length).toBe(sizeAlone(all[start]!));
    else expect(data.length).toBeLessThanOrEqual(maxBytes);
    batches.push(data);
    start += count;
  }
  return batches;
}

const decodeAll = (data: Buffer) =>
  [...splitBatches(data, [])].flatMap((it) => (it.data ? decodeBatch(it.data, 0) : []));

test('records come back exactly, and a fetch that ends within a batch gives the batches before it', () => {
  fc.assert(
    fc.property(records, fc.integer({ min: 1, max: 3000 }), fc.nat(), (all, maxBytes, cut) => {
      const batches = encodeAll(all, maxBytes);
      const partial = batches[0]!.subarray(0, cut % batches[0]!.length);
      const expected = all.map((it, index) => ({ ...it, partition: 0, offset: BigInt(index) }));
      expect(decodeAll(Buffer.concat([...batches, partial]))).toEqual(expected);
    }),
    { ...RUNS, numRuns: 200 },
  );
});

test('damage to a batch is found by its checksum, and behind a right checksum gives an error or whole records', () => {
  fc.assert(
    fc.property(records, fc.nat(), fc.integer({ min: 1, max: 255 }), (all, place, flip) => {
      const { data } = encodeBatch(all, 0, { maxBytes: Infinity, author, sequence: 0 });
      data[AT.attributes + (place % (data.length - AT.attributes))]! ^= flip;
      expect(() => decodeAll(data)).toThrow('checksum');
      data.writeUInt32BE(checksumOf(data), AT.crc);
      const outcome = attempt(() => decodeBatch(data, 0));
      if (outcome instanceof Error) expect(outcome).not.toBeInstanceOf(TypeError);
      else expect(outcome).toHaveLength(data.readInt32BE(AT.count));
    }),
    RUNS,
  );
});

test('any bytes in place of an answer to a fetch give a RangeError or no more than they hold', () => {
  const smallBytes = fc.array(fc.oneof(fc.nat(3), fc.nat(255)), { maxLength: 200, size: 'max' });
  fc.assert(
    fc.property(smallBytes, (body) => {
      const outcome = attempt(() => parseFetch(Buffer.from(body)));
      if (outcome instanceof Error) expect(outcome).toBeInstanceOf(RangeError);
      else expect(outcome.partitions.length * 37).toBeLessThanOrEqual(body.length);
    }),
    RUNS,
  );
});

test("the note beside an offset comes back, and another program's note is ignored", () => {
  const note = { topicId: 'id', blocked: { summary: 'Bad.', remedy: 'Mend.' } };
  expect(parseNote(noteOf({ offset: 0n, epoch: 0, ...note }))).toEqual(note);
  fc.assert(
    fc.property(fc.oneof(fc.string(), fc.json()), (text) => void expect(parseNote(text)).toEqual({})),
    RUNS,
  );
});

function attempt<Result>(work: () => Result): Result | Error {
  try {
    return work();
  } catch (error) {
    return error as Error;
  }
}
