import { isQuotedNumber, type Shape } from '../types/shape.js';

/** A name that an object may have, laid out to be compared four bytes at a time. */
export class Key {
  /** `"name":` in little-endian words. */
  readonly words: Int32Array;
  readonly length: number;
  /** The bytes of the last word that count. */
  readonly lastMask: number;
  /** The key that came after it last time. Producers keep to one order, so that is nearly always the next. */
  next: Key | undefined = undefined;
  /** The last object in which it was met. */
  stamp = 0;

  constructor(
    readonly jsonName: string,
    /** Undefined if the type does not declare it. */
    readonly slot: Slot | undefined,
    readonly index: number,
    /** `"name":` as DuckDB must get it, if that differs. */
    readonly renamed: Buffer | undefined,
  ) {
    const bytes = memberStart(jsonName);
    this.length = bytes.length;
    const padded = Buffer.concat([bytes], Math.ceil(bytes.length / 4) * 4);
    this.words = Int32Array.from({ length: padded.length / 4 }, (_, word) => padded.readInt32LE(word * 4));
    this.lastMask = (-1 >>> ((padded.length - bytes.length) * 8)) | 0;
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
  readonly start = new Key('', undefined, -1, undefined);
  /** A number of up to so many digits, with no exponent, fits without a closer look. */
  readonly safeDigits: number;
  readonly isSigned: boolean;

  constructor(
    readonly shape: Shape,
    /** Such as `revision.content_slots.*.tags[]`. */
    readonly path: string,
  ) {
    this.kind = shape.kind;
    this.item =
      'item' in shape ? new Slot(shape.item, shape.kind === 'list' ? `${path}[]` : this.below('*')) : undefined;
    this.fields = (shape.kind === 'struct' ? shape.fields : []).map(({ name, jsonName, shape: inner }, index) => {
      const renamed = name === jsonName ? undefined : memberStart(name);
      return new Key(jsonName, new Slot(inner, this.below(jsonName)), index, renamed);
    });
    this.keys = new Map(this.fields.map((key) => [key.jsonName, key]));
    const isPlainInteger = shape.kind === 'integer' && !isQuotedNumber(shape);
    this.safeDigits = isPlainInteger ? String(shape.max).length - 1 : shape.kind === 'double' ? 15 : 0;
    this.isSigned = shape.kind !== 'integer' || shape.min < 0n;
  }

  below(name: string): string {
    return this.path ? `${this.path}.${name}` : name;
  }
}

export function memberStart(name: string): Buffer {
  return Buffer.from(`${JSON.stringify(name)}:`);
}
