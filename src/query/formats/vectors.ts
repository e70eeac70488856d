/** Copies DuckDB's vectors as bytes. The API above these bindings makes a JavaScript value of every cell. */
import type { Vector } from '@duckdb/node-bindings';
import { bindings, type DuckDBDataChunk } from '../../packages/duckdb.js';

/** Rows of a vector. They point into their chunk, which the caller must keep. */
export interface Cells {
  readonly vector: Vector;
  /** The length of the whole vector. */
  readonly size: number;
  /** The rows that are meant, unless all are. */
  readonly rows?: Uint32Array | undefined;
}

/** Strings back to back: number `i` lies between `offsets[i]` and `offsets[i + 1]`. A null is empty. */
export interface Strings {
  readonly bytes: Buffer;
  readonly offsets: Int32Array;
}

/** A string is four 32-bit words: its length, then either its bytes, or four of them and a pointer. */
const STRING_WORDS = 4;
const MAX_INLINE_BYTES = 12;

export function cellsOf(chunk: DuckDBDataChunk, column: number): Cells {
  return { vector: bindings.data_chunk_get_vector(chunk.chunk, column), size: chunk.rowCount };
}

export function countOf({ size, rows }: Cells): number {
  return rows?.length ?? size;
}

export function isSet(bits: Uint8Array | undefined, index: number): boolean {
  return !bits || (bits[index >> 3]! & (1 << (index & 7))) !== 0;
}

export function packBits(count: number, bit: (index: number) => boolean): Uint8Array {
  const bits = new Uint8Array(Math.ceil(count / 8));
  for (let index = 0; index < count; index++) if (bit(index)) bits[index >> 3]! |= 1 << (index & 7);
  return bits;
}

/** A bit for each cell that is not null, or nothing if none is. */
export function readValidity({ vector, size, rows }: Cells): Uint8Array | undefined {
  const bits = size > 0 && (bindings.vector_get_validity(vector, Math.ceil(size / 64) * 8) as Uint8Array | null);
  if (!bits) return undefined;
  return rows ? packBits(rows.length, (index) => isSet(bits, rows[index]!)) : new Uint8Array(bits);
}

/** Values of `width` bytes each, from the start of a buffer that may be the chunk's own memory. */
export function readFixed({ vector, size, rows }: Cells, width: number): Uint8Array<ArrayBuffer> {
  if (size === 0) return new Uint8Array();
  const data = bindings.vector_get_data(vector, size * width) as Uint8Array<ArrayBuffer>;
  if (!rows) return data;
  const picked = new Uint8Array(rows.length * width);
  rows.forEach((row, index) => copyBytes(data, row * width, width, picked, index * width));
  return picked;
}

export function readStrings(cells: Cells, validity = readValidity(cells)): Strings {
  const count = countOf(cells);
  const entries = new Int32Array(readFixed(cells, STRING_WORDS * 4).buffer);
  const offsets = new Int32Array(count + 1);
  for (let row = 0, end = 0; row < count; row++) {
    offsets[row + 1] = end += isSet(validity, row) ? entries[row * STRING_WORDS]! : 0;
  }
  // Short strings are copied as three whole words, and what overshoots is written over by the next.
  const bytes = Buffer.allocUnsafe(offsets[count]! + MAX_INLINE_BYTES);
  const view = new DataView(bytes.buffer, bytes.byteOffset);
  for (let row = 0; row < count;) {
    const at = offsets[row]!;
    if (offsets[row + 1]! - at > MAX_INLINE_BYTES) {
      row = copyRun(entries, offsets, row, bytes, view);
    } else {
      copyInline(entries, row++, view, at);
    }
  }
  return { bytes: bytes.subarray(0, offsets[count]), offsets };
}

function copyInline(entries: Int32Array, row: number, to: DataView, at: number): void {
  to.setInt32(at, entries[row * STRING_WORDS + 1]!, true);
  to.setInt32(at + 4, entries[row * STRING_WORDS + 2]!, true);
  to.setInt32(at + 8, entries[row * STRING_WORDS + 3]!, true);
}

/**
 * A native call costs more than a short copy, so one call takes all the long strings that are neighbours in memory.
 * Copies them and the short ones among them, and gives the row that follows.
 */
function copyRun(
  entries: Int32Array<ArrayBuffer>,
  offsets: Int32Array,
  first: number,
  to: Buffer,
  view: DataView,
): number {
  const [low, high] = [entries[first * STRING_WORDS + 2]!, entries[first * STRING_WORDS + 3]!];
  let end = first;
  let runBytes = 0;
  for (; end < offsets.length - 1; end++) {
    const length = offsets[end + 1]! - offsets[end]!;
    if (length <= MAX_INLINE_BYTES) continue;
    const distance = (entries[end * STRING_WORDS + 2]! >>> 0) - (low >>> 0);
    if (distance !== runBytes || entries[end * STRING_WORDS + 3] !== high) break;
    runBytes += length;
  }
  const run = bindings.get_data_from_pointer(entries.buffer, (first * STRING_WORDS + 2) * 4, runBytes);
  if (runBytes === offsets[end]! - offsets[first]!) {
    to.set(run, offsets[first]);
    return end;
  }
  for (let row = first, taken = 0; row < end; row++) {
    const length = offsets[row + 1]! - offsets[row]!;
    if (length <= MAX_INLINE_BYTES) {
      copyInline(entries, row, view, offsets[row]!);
    } else {
      copyBytes(run, taken, length, to, offsets[row]!);
      taken += length;
    }
  }
  return end;
}

/** Below a few dozen bytes, a loop is quicker than making a view to copy from. */
function copyBytes(from: Uint8Array, start: number, length: number, to: Uint8Array, at: number): void {
  if (length > 40) to.set(new Uint8Array(from.buffer, from.byteOffset + start, length), at);
  else for (let index = 0; index < length; index++) to[at + index] = from[start + index]!;
}
