/**
 * DuckDB pads every bit-packed run of levels or dictionary indices to 256 values. Spark's vectorized reader refuses a
 * run that exceeds its page's value count by more than 7, so it fails on such a run in a page of under 249 values.
 */
import { fstatSync, readSync, writeSync } from 'node:fs';
import { open } from 'node:fs/promises';
import type { Database } from '../duckdb/database.js';
import { listLiteral } from '../duckdb/quote.js';
import { ThriftReader, type ThriftStruct } from './thrift.js';

export const SAFE_PAGE_VALUES = 249;
const VALUES_PER_GROUP = 8;

// Field ids and constants of parquet.thrift.
const Footer = { schema: 2, rowGroups: 4 } as const;
const SchemaElement = { repetition: 3, children: 5 } as const;
const RowGroup = { columns: 1 } as const;
const ColumnChunk = { metadata: 3 } as const;
const ColumnMetadata = { codec: 4, size: 7, dataOffset: 9, dictionaryOffset: 11 } as const;
const PageHeader = { size: 3, dataPage: 5 } as const;
const DataPage = { values: 1, encoding: 2 } as const;
const Repetition = { required: 0, repeated: 2 } as const;
const UNCOMPRESSED = 0;
const DICTIONARY_ENCODINGS: readonly unknown[] = [2, 8];

/** The files that Spark might refuse. Write those again with `compression uncompressed`, then call `trimPadding`. */
export async function mayHaveShortPages(db: Database, files: readonly string[]): Promise<string[]> {
  if (files.length === 0) return [];
  // The footer has no count per page, so the last of several pages (100 MB each) may be of any length.
  // A flat column with no dictionary, and with nulls in all rows or none, has no bit-packed run.
  const rows = await db.rows<{ file_name: string }>(`
    select distinct file_name
    from parquet_metadata(${listLiteral(files)})
    where (num_values < ${SAFE_PAGE_VALUES}
           or list_sum([page.count for page in encoding_stats if page.page_type = 'DATA_PAGE']) > 1)
      and (dictionary_page_offset is not null
           or contains(path_in_schema, ', ')
           or coalesce(stats_null_count not in (0, num_values), true))`);
  const short = new Set(rows.map((row) => row.file_name));
  return files.filter((file) => short.has(file));
}

/** Cuts the padding from the short pages of an uncompressed file, in place. No size or offset changes. */
export async function trimPadding(file: string): Promise<void> {
  const handle = await open(file, 'r+');
  try {
    const footer = readFooter(handle.fd);
    const levelWidths = levelWidthsByColumn(footer[Footer.schema] as ThriftStruct[]);
    for (const rowGroup of footer[Footer.rowGroups] as ThriftStruct[]) {
      for (const [index, column] of (rowGroup[RowGroup.columns] as ThriftStruct[]).entries()) {
        const metadata = column[ColumnChunk.metadata] as Record<number, number>;
        if (metadata[ColumnMetadata.codec] !== UNCOMPRESSED) throw new Error(`${file} is compressed`);
        const start = metadata[ColumnMetadata.dictionaryOffset] ?? metadata[ColumnMetadata.dataOffset]!;
        const chunk = readAt(handle.fd, start, metadata[ColumnMetadata.size]!);
        if (trimChunk(chunk, levelWidths[index]!)) writeSync(handle.fd, chunk, 0, chunk.length, start);
      }
    }
  } finally {
    await handle.close();
  }
}

function readFooter(descriptor: number): ThriftStruct {
  const end = fstatSync(descriptor).size - 8;
  const length = readAt(descriptor, end, 4).readUInt32LE();
  return new ThriftReader(readAt(descriptor, end - length, length)).struct();
}

/** A trip to the thread pool for each column would cost more than all the rest. */
function readAt(descriptor: number, position: number, length: number): Buffer {
  const bytes = Buffer.alloc(length);
  readSync(descriptor, bytes, 0, length, position);
  return bytes;
}

/** Per leaf column, the bit widths of the level sections that start its pages: repetition, then definition. */
function levelWidthsByColumn(schema: readonly ThriftStruct[]): number[][] {
  let next = 1;
  function leavesOf(parent: ThriftStruct, repeated: number, defined: number): number[][] {
    const children = parent[SchemaElement.children] as number | undefined;
    if (!children) return [[repeated, defined].filter((level) => level > 0).map((level) => 32 - Math.clz32(level))];
    return Array.from({ length: children }).flatMap(() => {
      const child = schema[next++]!;
      const repetition = child[SchemaElement.repetition];
      return leavesOf(
        child,
        repeated + Number(repetition === Repetition.repeated),
        defined + Number(repetition !== Repetition.required),
      );
    });
  }
  return leavesOf(schema[0]!, 0, 0);
}

/** Tells whether the chunk had a short page. */
function trimChunk(chunk: Buffer, levelWidths: readonly number[]): boolean {
  let trimmed = false;
  for (const reader = new ThriftReader(chunk); reader.offset < chunk.length;) {
    const header = reader.struct();
    const page = chunk.subarray(reader.offset, (reader.offset += header[PageHeader.size] as number));
    const data = header[PageHeader.dataPage] as ThriftStruct | undefined;
    const values = data?.[DataPage.values] as number;
    if (data && values < SAFE_PAGE_VALUES) {
      trimPage(page, values, levelWidths, DICTIONARY_ENCODINGS.includes(data[DataPage.encoding]));
      trimmed = true;
    }
  }
  return trimmed;
}

/** The freed bytes become zeros at the page's end: some readers look for the values right after the last level run. */
function trimPage(page: Buffer, values: number, levelWidths: readonly number[], hasIndices: boolean): void {
  const parts: Buffer[] = [];
  let rest = page;
  for (const bitWidth of levelWidths) {
    const end = 4 + rest.readUInt32LE();
    const runs = trimRuns(rest.subarray(4, end), values, bitWidth);
    rest.writeUInt32LE(runs.length);
    parts.push(rest.subarray(0, 4), runs);
    rest = rest.subarray(end);
  }
  if (hasIndices) parts.push(rest.subarray(0, 1), trimRuns(rest.subarray(1), values, rest.readUInt8()));
  else parts.push(rest);
  Buffer.concat(parts, page.length).copy(page);
}

/** A short page has at most one bit-packed run, after any repeated ones, as 256 values would outlast the page. */
function trimRuns(runs: Buffer, values: number, bitWidth: number): Buffer {
  const reader = new ThriftReader(runs);
  for (let left = values; left > 0 && reader.offset < runs.length;) {
    const header = reader.varint();
    if (header % 2 === 1) {
      const groups = Math.ceil(left / VALUES_PER_GROUP);
      // Up to 63 groups, the header is one byte.
      runs[reader.offset - 1] = groups * 2 + 1;
      return runs.subarray(0, reader.offset + groups * bitWidth);
    }
    left -= header / 2;
    reader.offset += Math.ceil(bitWidth / 8);
  }
  return runs;
}
