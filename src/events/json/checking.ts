/** Checks many values at once. What goes in and what comes out can pass between threads without a copy. */
import type { Shape } from '../types/shape.js';
import { Misfit } from './misfit.js';
import { JsonReader } from './reader.js';

export interface Specification {
  readonly shape: Shape;
  /** The paths of the fields whose spans are noted. */
  readonly watched: readonly (readonly number[])[];
}

export interface Checked {
  readonly slabs: ArrayBuffer[];
  /** For each value that fits: its slab, its start there, and its length. */
  readonly places: Int32Array<ArrayBuffer>;
  /** For each value, the start and the end of each watched field. */
  readonly spans: Int32Array<ArrayBuffer>;
  /** By index. */
  readonly misfits: Map<number, Pick<Misfit, 'message' | 'summary'>>;
  readonly undeclared: number;
  /** The undeclared fields that this checker has met for the first time. */
  readonly newFields: string[];
}

export type CheckAll = (values: readonly Buffer[]) => Checked;

export function checkerOf({ shape, watched }: Specification): CheckAll {
  const newFields: string[] = [];
  const reader = new JsonReader(shape, (field) => newFields.push(field));
  for (const path of watched) reader.watch(path);
  return (values) => {
    const slabs: ArrayBuffer[] = [];
    const places = new Int32Array(values.length * 3);
    const spans = new Int32Array(values.length * watched.length * 2);
    const misfits: Checked['misfits'] = new Map();
    const before = reader.undeclared;
    values.forEach((value, index) => {
      try {
        const { buffer, byteOffset, length } = reader.readObject(value, spans, index * watched.length * 2);
        if (buffer !== slabs.at(-1)) slabs.push(buffer as ArrayBuffer);
        places[index * 3] = slabs.length - 1;
        places[index * 3 + 1] = byteOffset;
        places[index * 3 + 2] = length;
      } catch (error) {
        if (!(error instanceof Misfit)) throw error;
        misfits.set(index, { message: error.message, summary: error.summary });
      }
    });
    return { slabs, places, spans, misfits, undeclared: reader.undeclared - before, newFields: newFields.splice(0) };
  };
}

export function valueOf({ slabs, places }: Checked, index: number): Buffer {
  return Buffer.from(slabs[places[index * 3]!]!, places[index * 3 + 1], places[index * 3 + 2]);
}
