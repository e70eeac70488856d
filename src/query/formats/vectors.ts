/** Copies DuckDB's vectors as bytes. The API above these bindings makes a JavaScript value of every cell. */
import type { DuckDBDataChunk } from '@duckdb/node-api';
import duckdb from '@duckdb/node-bindings';

/** Rows of a vector. They point into their chunk, which the caller must keep. */
export interface Cells {
  readonly vector: duckdb.Vector;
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

/** A string is its length, then either its bytes, or four of them and a pointer. */
const STRING_BYTES = 16;
const MAX_INLINE_BYTES = 12;

export function cellsOf(chunk: DuckDBDataChunk, column: number): Cells {
  return { vector: duckdb.data_chunk_get_vector(chunk.chunk, column), size: chunk.rowCount };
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
  const bits = size > 0 && (duckdb.vector_get_validity(vector, Math.ceil(size / 64) * 8) as Uint8Array | null);
  if (!bits) return undefined;
  return rows ? packBits(rows.length, (index) => isSet(bits, rows[index]!)) : new Uint8Array(bits);
}

/** Values of `width` bytes each, in a buffer of their own. */
export function readFixed({ vector, size, rows }: Cells, width: number): Uint8Array<ArrayBuffer> {
  if (size === 0) return new Uint8Array();
  const data = duckdb.vector_get_data(vector, size * width);
  if (!rows) return new Uint8Array(data);
  const picked = new Uint8Array(rows.length * width);
  rows.forEach((row, index) => copyBytes(data, row * width, width, picked, index * width));
  return picked;
}

export function readStrings(cells: Cells, validity = readValidity(cells)): Strings {
  const count = countOf(cells);
  const entries = readFixed(cells, STRING_BYTES);
  const words = new Uint32Array(entries.buffer);
  const offsets = new Int32Array(count + 1);
  for (let row = 0; row < count; row++) offsets[row + 1] = offsets[row]! + (isSet(validity, row) ? words[row * 4]! : 0);
  const lengthOf = (row: number): number => offsets[row + 1]! - offsets[row]!;
  const addressOf = (row: number): number => words[row * 4 + 2]! + words[row * 4 + 3]! * 2 ** 32;

  const bytes = Buffer.allocUnsafe(offsets[count]!);
  let run: Uint8Array = bytes.subarray(0, 0);
  let taken = 0;
  for (let row = 0; row < count; row++) {
    const length = lengthOf(row);
    if (length <= MAX_INLINE_BYTES) {
      copyBytes(entries, row * STRING_BYTES + 4, length, bytes, offsets[row]!);
      continue;
    }
    // A native call costs more than a short copy, so one call takes all the strings that are neighbours in memory.
    if (taken === run.length) {
      let runLength = length;
      for (let next = row + 1; next < count; next++) {
        if (lengthOf(next) <= MAX_INLINE_BYTES) continue;
        if (addressOf(next) !== addressOf(row) + runLength) break;
        runLength += lengthOf(next);
      }
      run = duckdb.get_data_from_pointer(entries.buffer, row * STRING_BYTES + 8, runLength);
      taken = 0;
    }
    copyBytes(run, taken, length, bytes, offsets[row]!);
    taken += length;
  }
  return { bytes, offsets };
}

/** Below a few dozen bytes, a loop is quicker than making a view to copy from. */
export function copyBytes(from: Uint8Array, start: number, length: number, to: Uint8Array, at: number): void {
  if (length > 40) to.set(new Uint8Array(from.buffer, from.byteOffset + start, length), at);
  else for (let index = 0; index < length; index++) to[at + index] = from[start + index]!;
}
