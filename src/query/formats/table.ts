import type { Database } from '../../duckdb/database.js';
import { columnSql, isNumber, type Result, selectSql, streamChunks } from './result.js';
import { type ShownText, show, stringsOf } from './terminal-text.js';
import { cellsOf, copyBytes, readStrings } from './vectors.js';

/** The widths come from the rows in this many bytes. A wider value further down widens its column from there on. */
const SAMPLE_BYTES = 4e6;
/** A longer value is shown whole, but the other rows are not padded to match it. */
const MAX_WIDTH = 80;

const [SPACE, BAR, NEWLINE] = Buffer.from(' |\n') as unknown as [number, number, number];

/** Some rows, by column. */
type Block = readonly ShownText[];

export async function* encodeTable(db: Database, result: Result): AsyncGenerator<Uint8Array> {
  const header = result.columns.map(({ name }) => show(stringsOf([name])));
  const alignRight = result.columns.map(({ type }) => isNumber(type));
  const widths = header.map(() => 0);
  const widen = (block: Block): void => {
    block.forEach((text, column) => {
      widths[column] = Math.max(widths[column]!, Math.min(largest(text.widths), MAX_WIDTH));
    });
  };
  let sample: Block[] | undefined = [];
  function* flushSample(): Generator<Uint8Array> {
    if (!sample) return;
    widen(header);
    yield layOut(header, widths, alignRight);
    yield Buffer.from(`${widths.map((width) => '-'.repeat(width)).join('-+-')}\n`);
    for (const block of sample) yield layOut(block, widths, alignRight);
    sample = undefined;
  }

  let rows = 0;
  let sampleBytes = 0;
  const texts = result.columns.map((_, index) => `coalesce(cast(${columnSql(index)} as varchar), 'NULL')`);
  for await (const chunk of streamChunks(db, selectSql(result, texts))) {
    const block = texts.map((_, column) => show(readStrings(cellsOf(chunk, column))));
    rows += chunk.rowCount;
    widen(block);
    if (sample) {
      sample.push(block);
      for (const { bytes, offsets, widths } of block)
        sampleBytes += bytes.length + offsets.byteLength + widths.byteLength;
      if (sampleBytes >= SAMPLE_BYTES) yield* flushSample();
    } else {
      yield layOut(block, widths, alignRight);
    }
  }
  yield* flushSample();
  yield Buffer.from(`(${rows} ${rows === 1 ? 'row' : 'rows'})\n`);
}

function largest(numbers: Int32Array): number {
  let found = 0;
  for (let index = 0; index < numbers.length; index++) if (numbers[index]! > found) found = numbers[index]!;
  return found;
}

function layOut(block: Block, columnWidths: readonly number[], alignRight: readonly boolean[]): Buffer {
  const rows = block[0]!.widths.length;
  const room = block.reduce((sum, { bytes }, column) => sum + bytes.length + rows * (columnWidths[column]! + 3), 0);
  const lines = Buffer.alloc(room, SPACE);
  let at = 0;
  for (let row = 0; row < rows; row++) {
    for (let column = 0; column < block.length; column++) {
      const { bytes, offsets, widths } = block[column]!;
      const padding = Math.max(columnWidths[column]! - widths[row]!, 0);
      const length = offsets[row + 1]! - offsets[row]!;
      if (alignRight[column]) at += padding;
      copyBytes(bytes, offsets[row]!, length, lines, at);
      at += length;
      if (column === block.length - 1) break;
      if (!alignRight[column]) at += padding;
      lines[at + 1] = BAR;
      at += 3;
    }
    lines[at++] = NEWLINE;
  }
  return lines.subarray(0, at);
}
