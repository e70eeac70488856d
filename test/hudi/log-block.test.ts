import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { LakejoinError } from '../../src/errors.js';
import { dataBlockFrame, deleteBlock, parseLogFile } from '../../src/hudi/log-block.js';

const INSTANT = '20270104110000';
const SCHEMA = '{"type":"record","name":"é"}';
const SEED = 20270104;

const hex = (text: string) => Buffer.from(text.replaceAll(' ', ''), 'hex');
const int = (value: number, bytes: number) => hex(value.toString(16).padStart(bytes * 2, '0'));

/** A block laid out by hand, as another writer would. */
function block(type: number, headers: Record<number, string>, content = Buffer.alloc(0), version = 1) {
  const entries = Object.entries(headers).flatMap(([key, text]) => {
    const value = Buffer.from(text);
    return [int(Number(key), 4), int(value.length, 4), value];
  });
  const body = Buffer.concat([
    int(version, 4),
    int(type, 4),
    int(Object.keys(headers).length, 4),
    ...entries,
    int(content.length, 8),
    content,
    int(0, 4),
  ]);
  const total = 6 + 8 + body.length + 8;
  return Buffer.concat([Buffer.from('#HUDI#'), int(total - 14, 8), body, int(total - 8, 8)]);
}

function deleteList(avro: string) {
  return block(1, { 0: INSTANT }, Buffer.concat([int(3, 4), int(hex(avro).length, 4), hex(avro)]));
}

function dataBlock(content: Uint8Array) {
  const { head, tail } = dataBlockFrame(INSTANT, SCHEMA, content.length);
  return Buffer.concat([head, content, tail]);
}

function failureOf(bytes: Buffer): LakejoinError {
  try {
    parseLogFile(bytes, 'the.log');
  } catch (error) {
    expect(error).toBeInstanceOf(LakejoinError);
    return error as LakejoinError;
  }
  throw new Error('the file was accepted');
}

describe('writing', () => {
  test('a delete block has the bytes that Hudi specifies', () => {
    const content = hex('00000003 00000011 02 020237 021073746174653d4e59 0400 00');
    expect(deleteBlock(INSTANT, SCHEMA, 'state=NY', ['7'])).toEqual(block(1, { 0: INSTANT, 2: SCHEMA }, content));
  });

  test('a data block holds its Parquet file as it is', () => {
    const content = Buffer.from('PAR1 rows PAR1');
    expect(dataBlock(content)).toEqual(block(5, { 0: INSTANT, 2: SCHEMA }, content));
  });

  test('any sequence of blocks reads back', () => {
    const text = fc.string({ unit: 'binary' });
    fc.assert(
      fc.property(fc.array(fc.oneof(fc.uint8Array(), fc.array(text)), { minLength: 1 }), text, (parts, partition) => {
        const blocks = parts.map((part) =>
          Array.isArray(part) ? deleteBlock(INSTANT, SCHEMA, partition, part) : dataBlock(part),
        );
        expect(parseLogFile(Buffer.concat(blocks), 'the.log')).toEqual(
          parts.map((part) =>
            Array.isArray(part)
              ? { kind: 'delete', instant: INSTANT, keys: part }
              : { kind: 'data', instant: INSTANT, parquet: Buffer.from(part) },
          ),
        );
      }),
      { seed: SEED },
    );
  });

  test('a million deletes read back', () => {
    const keys = Array.from({ length: 1e6 }, (_, index) => String(index));
    const [parsed] = parseLogFile(deleteBlock(INSTANT, SCHEMA, 'state=NY', keys), 'the.log');
    expect(parsed?.kind === 'delete' && parsed.keys.join() === keys.join()).toBe(true);
  });
});

describe("reading other writers' blocks", () => {
  test.each([
    ['null', '00'],
    ['boolean', '02 01'],
    ['int', '04 d804'],
    ['long above 2^53', '06 feffffffffffffffff01'],
    ['float', '08 0000803f'],
    ['double', '0a 000000000000f03f'],
    ['bytes', '0c 04 00ff'],
    ['string', '0e 04 6869'],
    ['date', '10 d804'],
    ['decimal', '12 04 3039'],
    ['time', '14 80897a'],
    ['timestamp', '16 feffffffffffffffff01'],
    ['null array', '18 00'],
    ['array', '18 02 06 00 0e046869 18d804 00'],
  ])('a delete may be ordered by %s', (_, ordering) => {
    const file = deleteList(`04 020237 00 ${ordering} 020238 020261 ${ordering} 00`);
    expect(parseLogFile(file, 'the.log')).toEqual([{ kind: 'delete', instant: INSTANT, keys: ['7', '8'] }]);
  });

  test('a delete list may come in several Avro blocks, with or without sizes', () => {
    const file = deleteList('01 0a 020237 00 00   02 020238 00 00   00');
    expect(parseLogFile(file, 'the.log')).toMatchObject([{ keys: ['7', '8'] }]);
  });

  test('a rollback names its target', () => {
    expect(parseLogFile(block(0, { 0: INSTANT, 1: '20270104100000', 3: '0' }), 'the.log')).toEqual([
      { kind: 'rollback', instant: INSTANT, target: '20270104100000' },
    ]);
  });

  test.each([
    ['Avro data', block(3, { 0: INSTANT })],
    ['HFile data', block(4, { 0: INSTANT })],
    ['CDC', block(6, { 0: INSTANT })],
    ['Log compaction', block(5, { 0: INSTANT, 4: '20270104100000' })],
  ])('%s blocks are refused as not supported', (name, file) => {
    expect(failureOf(file).message).toBe(`${name} blocks are not supported: log file the.log at byte 0.`);
  });
});

describe('damage', () => {
  const first = dataBlock(Buffer.from('PAR1'));
  const file = Buffer.concat([first, deleteBlock(INSTANT, SCHEMA, 'state=NY', ['7', '8', 'é'])]);

  test.each([
    ['cut short', first.subarray(0, -1)],
    ['no block starts here', Buffer.alloc(100)],
    ['lengths disagree', Buffer.concat([first.subarray(0, -8), int(first.length, 8)])],
    ['unknown version 2', block(5, { 0: INSTANT }, undefined, 2)],
    ['unknown type 2', block(2, { 0: INSTANT })],
    ['no instant header', block(5, {})],
    ['unknown command', block(0, { 0: INSTANT, 1: INSTANT, 3: '1' })],
    ['delete list has the unknown version 2', block(1, { 0: INSTANT }, hex('00000002 00000001 00'))],
    ['delete list has a wrong length', block(1, { 0: INSTANT }, hex('00000003 00000002 00'))],
    ['bytes follow', deleteList('00 00')],
    ['no key', deleteList('02 00 00 00 00')],
    ['union index', deleteList('02 020237 00 1a 00')],
    // Counts of 2^40: records, bytes of a key, and items of an ordering value.
    ['cut short', deleteList('808080808040 020237 00 00')],
    ['cut short', deleteList('02 02 808080808040 37')],
    ['cut short', deleteList('02 020237 00 18 02 808080808040 00')],
  ])('"%s" is reported with the file, the offset and the remedy', (reason, damaged) => {
    const error = failureOf(Buffer.concat([first, damaged]));
    expect(error.kind).toBe('fatal');
    expect(error.message).toContain(`the.log at byte ${first.length}`);
    expect(error.message).toContain(reason);
    expect(error.remedy).toContain('lakejoin verify --repair');
  });

  test('a file that is empty or cut anywhere inside a block is refused', () => {
    for (let length = 0; length < file.length; length++) {
      if (length !== first.length) expect(failureOf(file.subarray(0, length)).message).toContain('cut short');
    }
  });

  test('changed bytes are refused, or cost no block and no delete', () => {
    const change = fc.tuple(fc.nat(file.length - 1), fc.oneof(fc.nat(255), fc.constantFrom(0, 0x7f, 0x80, 0xff)));
    fc.assert(
      fc.property(fc.array(change, { minLength: 1, maxLength: 4 }), (changes) => {
        const changed = Buffer.from(file);
        for (const [offset, value] of changes) changed[offset] = value;
        let blocks;
        try {
          blocks = parseLogFile(changed, 'the.log');
        } catch (error) {
          return error instanceof LakejoinError && error.message.includes('the.log at byte');
        }
        // The format has no checksum, so a changed byte inside a value cannot be noticed.
        return blocks.length === 2 && blocks[1]?.kind === 'delete' && blocks[1].keys.length === 3;
      }),
      { seed: SEED, numRuns: 20_000 },
    );
  });

  test('arbitrary bytes as a delete list give an error or no more keys than they have room for', () => {
    const byte = fc.oneof(fc.constantFrom(0, 2, 4, 0x18, 0x80, 0xff), fc.nat(255));
    fc.assert(
      fc.property(fc.array(byte, { maxLength: 40, size: 'max' }), (bytes) => {
        try {
          const [parsed] = parseLogFile(deleteList(Buffer.from(bytes).toString('hex')), 'the.log');
          return parsed?.kind === 'delete' && parsed.keys.length * 4 < bytes.length;
        } catch (error) {
          return error instanceof LakejoinError;
        }
      }),
      { seed: SEED, numRuns: 20_000 },
    );
  });
});
