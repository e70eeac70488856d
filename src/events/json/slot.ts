import { isQuotedNumber, type Shape } from '../types/shape.js';

/** A name that an object may have, laid out to be compared eight bytes at a time. */
export class Key {
  /** Of `"name":`. */
  readonly length: number;
  /** Its first and last four bytes, which may overlap. */
  readonly head: number;
  readonly tail: number;
  /** The bytes between, in groups of eight, as doubles. The last group may reach back. */
  readonly middle: number[] = [];
  /** Where its value's place is noted, or -1. */
  span = -1;
  /** The key that came after it last time. Producers keep to one order, so that is nearly always the next. */
  next: Key | undefined = undefined;
  /** The last object in which it was met. */
  stamp = 0;

  constructor(
    readonly jsonName: string,
    /** Undefined if the type does not declare it. */
    readonly slot: Slot | undefined,
    /** `"name":` as DuckDB must get it, if that differs. */
    readonly renamed: Buffer | undefined,
  ) {
    const bytes = memberStart(jsonName);
    this.length = bytes.length;
    // The empty name is too short, and gets a head that no text has.
    this.head = jsonName ? bytes.readInt32LE() : -1;
    this.tail = jsonName ? bytes.readInt32LE(bytes.length - 4) : -1;
    for (let at = 4; at < bytes.length - 4; at += 8)
      this.middle.push(bytes.readDoubleLE(Math.min(at, bytes.length - 8)));
  }
}

/** A shape at one place in a value. All have the same properties, which keeps the scanner's code monomorphic. */
export class Slot {
  readonly kind: Shape['kind'];
  readonly item: Slot | undefined;
  /** The declared keys, in order. */
  readonly fields: readonly Key[];
  /** Those, and some undeclared ones that were met. */
  readonly keys: Map<string, Key>;
  /** Its `next` is the first key. */
  readonly start = new Key('', undefined, undefined);
  /** A number of up to so many digits, with no exponent, fits without a closer look. */
  readonly safeDigits: number;
  /** The digits of an integer type's greatest value. */
  readonly maxDigits: Buffer;
  readonly isSigned: boolean;

  constructor(
    readonly shape: Shape,
    /** Such as `revision.content_slots.*.tags[]`. */
    readonly path: string,
  ) {
    this.kind = shape.kind;
    this.item =
      'item' in shape ? new Slot(shape.item, shape.kind === 'list' ? `${path}[]` : this.below('*')) : undefined;
    this.fields = (shape.kind === 'struct' ? shape.fields : []).map(({ name, jsonName, shape: inner }) => {
      const renamed = name === jsonName ? undefined : memberStart(name);
      return new Key(jsonName, new Slot(inner, this.below(jsonName)), renamed);
    });
    this.keys = new Map(this.fields.map((key) => [key.jsonName, key]));
    const isPlainInteger = shape.kind === 'integer' && !isQuotedNumber(shape);
    this.safeDigits = isPlainInteger ? String(shape.max).length - 1 : shape.kind === 'double' ? 15 : 0;
    this.maxDigits = Buffer.from(isPlainInteger ? String(shape.max) : '');
    this.isSigned = shape.kind !== 'integer' || shape.min < 0n;
  }

  below(name: string): string {
    return this.path ? `${this.path}.${name}` : name;
  }
}

export function memberStart(name: string): Buffer {
  return Buffer.from(`${JSON.stringify(name)}:`);
}
