import type { Database } from '../../duckdb/database.js';
import { columnSql, isNumber, type Result, selectSql, streamChunks } from './result.js';
import { type ShownText, show, stringsOf } from './terminal-text.js';
import { cellsOf, readStrings } from './vectors.js';

/** The widths come from the rows in this many bytes. A wider value further down widens its column from there on. */
const SAMPLE_BYTES = 4e6;
/** A longer value is shown whole, but the other rows are not padded to match it. */
const MAX_WIDTH = 80;

const [SPACE, BAR, NEWLINE] = Buffer.from(' |\n') as unknown as [number, number, number];
const SEPARATOR_BYTES = ' | '.length;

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

/** Goes column by column, since a loop over one column's arrays is much quicker than one over a row's cells. */
function layOut(block: Block, columnWidths: readonly number[], alignRight: readonly boolean[]): Buffer {
  const last = block.length - 1;
  // A line has no trailing spaces.
  const widths = columnWidths.map((width, column) => (column === last && !alignRight[column] ? 0 : width));
  // First each line's length, and then the place of its next cell.
  const places = new Int32Array(block[0]!.widths.length).fill(last * SEPARATOR_BYTES + 1);
  block.forEach((text, column) => addLengths(text, widths[column]!, places));
  let size = 0;
  for (let row = 0; row < places.length; row++) {
    const length = places[row]!;
    places[row] = size;
    size += length;
  }
  const lines = Buffer.alloc(size, SPACE);
  block.forEach((text, column) =>
    writeCells(text, widths[column]!, alignRight[column]!, column === last, lines, places),
  );
  return lines;
}

function addLengths({ offsets, widths }: ShownText, width: number, lengths: Int32Array): void {
  for (let row = 0; row < lengths.length; row++) {
    lengths[row]! += offsets[row + 1]! - offsets[row]! + Math.max(width - widths[row]!, 0);
  }
}

function writeCells(
  { bytes, offsets, widths }: ShownText,
  width: number,
  alignRight: boolean,
  isLast: boolean,
  lines: Buffer,
  places: Int32Array,
): void {
  const from = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const to = new DataView(lines.buffer, lines.byteOffset, lines.length);
  for (let row = 0; row < places.length; row++) {
    const padding = Math.max(width - widths[row]!, 0);
    const end = offsets[row + 1]!;
    let at = places[row]! + (alignRight ? padding : 0);
    let index = offsets[row]!;
    for (; index + 4 <= end; index += 4, at += 4) to.setInt32(at, from.getInt32(index, true), true);
    while (index < end) lines[at++] = bytes[index++]!;
    if (!alignRight) at += padding;
    if (isLast) lines[at] = NEWLINE;
    else lines[at + 1] = BAR;
    places[row] = at + SEPARATOR_BYTES;
  }
}
