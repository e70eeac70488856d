/** Where a Parquet file keeps each column. */
import { ThriftReader, type ThriftStruct } from '../../hudi/thrift.js';
import type { ByteRange } from '../../storage/store.js';

/** Bytes that only a reader of this column touches. They begin with a header, which zeros cannot pass for. */
export interface ColumnChunk extends ByteRange {
  /** The column, and then the fields within it. */
  readonly path: readonly string[];
}

export const MAGIC = 'PAR1';
/** The footer's length, and the magic. */
export const TRAILER_BYTES = 8;

// Field ids of parquet.thrift.
const Footer = { rowGroups: 4 } as const;
const RowGroup = { columns: 1 } as const;
const Chunk = { metadata: 3 } as const;
const Metadata = { path: 3, size: 7, dataOffset: 9, dictionaryOffset: 11, bloomOffset: 14, bloomSize: 15 } as const;

/** In the order of the file. None if the footer is odd in any way, so that no byte of such a file is left out. */
export function columnChunksOf(footer: Buffer, footerStart: number): ColumnChunk[] {
  try {
    const chunks = (new ThriftReader(footer).struct()[Footer.rowGroups] as ThriftStruct[])
      .flatMap((group) => group[RowGroup.columns] as ThriftStruct[])
      .flatMap((chunk) => chunksOf(chunk[Chunk.metadata] as ThriftStruct))
      .sort((a, b) => a.start - b.start);
    const isApart = ({ start, end }: ByteRange, index: number): boolean =>
      start >= MAGIC.length && end >= start && end <= (chunks[index + 1]?.start ?? footerStart);
    return chunks.every(isApart) ? chunks : [];
  } catch {
    return [];
  }
}

function chunksOf(metadata: ThriftStruct): ColumnChunk[] {
  const path = (metadata[Metadata.path] as Buffer[]).map(String);
  const numberAt = (field: number): number => Number(metadata[field] ?? 0);
  // Some writers give 0 for a dictionary that is absent.
  const start = Math.min(numberAt(Metadata.dictionaryOffset) || Infinity, numberAt(Metadata.dataOffset));
  const pages = { path, start, end: start + numberAt(Metadata.size) };
  const [bloom, bloomSize] = [numberAt(Metadata.bloomOffset), numberAt(Metadata.bloomSize)];
  return bloom && bloomSize ? [pages, { path, start: bloom, end: bloom + bloomSize }] : [pages];
}

/** What is left of a range without the holes, which are in order. */
export function rangesAround(holes: readonly ByteRange[], whole: ByteRange): ByteRange[] {
  const starts = [whole.start, ...holes.map(({ end }) => end)];
  return starts
    .map((start, index) => ({ start, end: Math.min(holes[index]?.start ?? Infinity, whole.end) }))
    .filter(({ start, end }) => start < end);
}

/** Ranges in order, as requests: joined across small gaps, and then cut to a size. */
export function requestsFor(ranges: readonly ByteRange[], gapBytes: number, mostBytes: number): ByteRange[] {
  const joined: { start: number; end: number }[] = [];
  for (const range of ranges) {
    const last = joined.at(-1);
    if (last && range.start - last.end <= gapBytes) last.end = range.end;
    else joined.push({ ...range });
  }
  return joined.flatMap(({ start, end }) =>
    Array.from({ length: Math.ceil((end - start) / mostBytes) }, (_, index) => ({
      start: start + index * mostBytes,
      end: Math.min(start + (index + 1) * mostBytes, end),
    })),
  );
}
