/** A log file is blocks back to back. Each frames its content with a type, text headers and its length, twice. */
import { LakejoinError, messageOf } from '../errors.js';
import { DamagedFile } from './damage.js';
import { decodeDeletes, encodeDeletes } from './delete-block.js';

export type LogBlock =
  | { readonly kind: 'data'; readonly instant: string; readonly parquet: Buffer }
  | { readonly kind: 'delete'; readonly instant: string; readonly keys: string[] }
  /** Cancels the blocks that the `target` instant wrote. */
  | { readonly kind: 'rollback'; readonly instant: string; readonly target: string };

/** The bytes before and after a block's content. */
export interface Frame {
  readonly head: Buffer;
  readonly tail: Buffer;
}

const MAGIC = Buffer.from('#HUDI#');
const FORMAT_VERSION = 1;
const BlockType = { command: 0, delete: 1, parquet: 5 } as const;
const Header = { instant: 0, target: 1, schema: 2, command: 3, compactedInstants: 4 } as const;
const ROLLBACK_COMMAND = '0';
const UNSUPPORTED_TYPES = new Map([
  [3, 'Avro data'],
  [4, 'HFile data'],
  [6, 'CDC'],
]);

/** Makes a data block of one whole Parquet file. The Avro `schema` includes the meta columns. */
export function dataBlockFrame(instant: string, schema: string, contentLength: number): Frame {
  return frame(BlockType.parquet, instant, schema, contentLength);
}

export function deleteBlock(instant: string, schema: string, partition: string, keys: readonly string[]): Buffer {
  const content = encodeDeletes(partition, keys);
  const { head, tail } = frame(BlockType.delete, instant, schema, content.length);
  return Buffer.concat([head, content, tail]);
}

function frame(type: number, instant: string, schema: string, contentLength: number): Frame {
  const fields = Buffer.concat([
    int32(FORMAT_VERSION),
    int32(type),
    int32(2),
    headerEntry(Header.instant, instant),
    headerEntry(Header.schema, schema),
    int64(contentLength),
  ]);
  const emptyFooter = int32(0);
  // The first length counts what follows it, and the second what precedes it.
  const body = fields.length + contentLength + emptyFooter.length;
  return {
    head: Buffer.concat([MAGIC, int64(body + 8), fields]),
    tail: Buffer.concat([emptyFooter, int64(MAGIC.length + 8 + body)]),
  };
}

function headerEntry(key: number, text: string): Buffer {
  const value = Buffer.from(text);
  return Buffer.concat([int32(key), int32(value.length), value]);
}

function int32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeInt32BE(value);
  return bytes;
}

function int64(value: number): Buffer {
  const bytes = Buffer.alloc(8);
  bytes.writeBigInt64BE(BigInt(value));
  return bytes;
}

/**
 * Every block of a log file, in order; `parquet` shares the memory of `bytes`.
 * Hudi's Java reader skips a damaged block, and so loses rows in silence. This one refuses the file.
 */
export function parseLogFile(bytes: Buffer, name: string): LogBlock[] {
  const file = new Cursor(bytes);
  const blocks: LogBlock[] = [];
  do {
    const place = `${name} at byte ${file.offset}`;
    try {
      blocks.push(parseBlock(file, place));
    } catch (error) {
      if (error instanceof LakejoinError) throw error;
      throw new DamagedFile(place, `is damaged: ${messageOf(error)}`, { cause: error });
    }
  } while (!file.done);
  return blocks;
}

function parseBlock(file: Cursor, place: string): LogBlock {
  if (!file.take(MAGIC.length).equals(MAGIC)) throw new Error('no block starts here');
  const length = file.uint64();
  const block = new Cursor(file.take(length));
  const version = block.uint32();
  if (version !== FORMAT_VERSION) throw new Error(`the block has the unknown version ${version}`);
  const type = block.uint32();
  const headers = parseEntries(block);
  const content = block.take(block.uint64());
  parseEntries(block);
  if (block.uint64() !== length + MAGIC.length || !block.done) throw new Error("the block's lengths disagree");

  const header = (name: keyof typeof Header): string => {
    const value = headers.get(Header[name]);
    if (value === undefined) throw new Error(`the block has no ${name} header`);
    return value;
  };
  const unsupported = headers.has(Header.compactedInstants) ? 'Log compaction' : UNSUPPORTED_TYPES.get(type);
  if (unsupported) {
    throw new LakejoinError(
      'fatal',
      `${unsupported} blocks are not supported: log file ${place}.`,
      'Compact the table with the engine that wrote it, and have it write plain Parquet blocks ' +
        '(hoodie.logfile.data.block.format=parquet).',
    );
  }
  switch (type) {
    case BlockType.parquet:
      return { kind: 'data', instant: header('instant'), parquet: content };
    case BlockType.delete:
      return { kind: 'delete', instant: header('instant'), keys: decodeDeletes(content) };
    case BlockType.command:
      if (header('command') !== ROLLBACK_COMMAND) throw new Error('the block holds an unknown command');
      return { kind: 'rollback', instant: header('instant'), target: header('target') };
    default:
      throw new Error(`the block has the unknown type ${type}`);
  }
}

function parseEntries(block: Cursor): Map<number, string> {
  const entries = new Map<number, string>();
  for (let left = block.uint32(); left > 0; left--) entries.set(block.uint32(), block.take(block.uint32()).toString());
  return entries;
}

/** Reads lengths as unsigned, so that a damaged one can only be too large, which `take` catches. */
class Cursor {
  offset = 0;

  constructor(readonly bytes: Buffer) {}

  get done(): boolean {
    return this.offset === this.bytes.length;
  }

  take(length: number): Buffer {
    const left = this.bytes.length - this.offset;
    if (length > left) throw new Error(`the block is cut short (${length} bytes expected, ${left} left)`);
    return this.bytes.subarray(this.offset, (this.offset += length));
  }

  uint32(): number {
    return this.take(4).readUInt32BE();
  }

  uint64(): number {
    return Number(this.take(8).readBigUInt64BE());
  }
}
