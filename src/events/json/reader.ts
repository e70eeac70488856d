import { isUtf8 } from 'node:buffer';
import { oneLine } from '../../text.js';
import type { Shape } from '../types/shape.js';
import { Misfit } from './misfit.js';
import { fitNumber, fitsKey, fitString } from './scalars.js';
import { Key, Slot } from './slot.js';
import { ALSE, MAX_BYTES, NULL, Tokens, TRUE } from './tokens.js';

const MAX_DEPTH = 128;
/** So many undeclared names of an object are remembered, and reported. */
const MAX_UNDECLARED = 100;
const MAX_NAME_LENGTH = 200;
const SLAB_BYTES = 256 * 1024;
const [QUOTE, COMMA, MINUS, COLON] = [0x22, 0x2c, 0x2d, 0x3a];
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];

const tokens = new Tokens();

/**
 * Checks JSON against a type, since DuckDB's own reading rounds, guesses, and fails whole batches. It gives the same
 * value in a form that DuckDB reads exactly: without white space or undeclared fields, and with null for missing ones.
 */
export class JsonReader {
  /** How many values of undeclared fields were left out. */
  undeclared = 0;
  /** How many fields are watched. */
  watched = 0;
  readonly #root: Slot;
  readonly #onUndeclared: (path: string) => void;
  #spans: Int32Array = new Int32Array();
  #firstSpan = 0;
  #stamp = 0;
  #slab = Buffer.alloc(0);
  #slabEnd = 0;

  constructor(shape: Shape, onUndeclared: (path: string) => void) {
    this.#root = new Slot(shape, '');
    this.#onUndeclared = onUndeclared;
  }

  /** Gives the number of the span that `readObject` will note for a field. The path leads through structs. */
  watch(path: readonly number[]): number {
    const key = path.slice(1).reduce((above, step) => above.slot!.fields[step]!, this.#root.fields[path[0]!]!);
    if (key.span < 0) key.span = this.watched++;
    return key.span;
  }

  /** Notes where each watched field starts and ends, unless it is in a null struct. Throws a `Misfit`. */
  readObject(json: Buffer, spans: Int32Array, firstSpan: number): Buffer {
    this.#spans = spans;
    this.#firstSpan = firstSpan;
    return this.#read(json, false);
  }

  /** Throws a `Misfit`. */
  readValue(json: Buffer): Buffer {
    return this.#read(json, true);
  }

  #read(json: Buffer, mayBeNull: boolean): Buffer {
    if (json.length > MAX_BYTES) throw new Misfit(`is larger than ${MAX_BYTES / 1e6}MB`);
    if (!isUtf8(json)) throw new Misfit('is not UTF-8 text');
    tokens.load(json);
    if (json[0] === 0xef && json[1] === 0xbb && json[2] === 0xbf) tokens.at = 3;
    const isWrong = !mayBeNull && tokens.peek() !== OPEN_OBJECT;
    if (isWrong) this.#anything(0);
    else this.#value(this.#root, 0);
    tokens.peek();
    if (tokens.at < tokens.length) throw tokens.malformed();
    if (isWrong) throw new Misfit('is JSON, but not an object', tokens.source(0));
    return this.#keep();
  }

  #keep(): Buffer {
    if (this.#slabEnd + tokens.end > this.#slab.length) {
      this.#slab = Buffer.allocUnsafeSlow(Math.max(tokens.end, SLAB_BYTES));
      this.#slabEnd = 0;
    }
    const start = this.#slabEnd;
    tokens.take(this.#slab, start);
    return this.#slab.subarray(start, (this.#slabEnd += tokens.end));
  }

  #value(slot: Slot, depth: number): void {
    const byte = tokens.peek();
    const { kind } = slot;
    if (byte === QUOTE && kind === 'text') tokens.string();
    else if (kind === 'json') this.#anything(depth);
    else if (byte === OPEN_OBJECT && kind === 'struct') this.#struct(slot, depth);
    else if (byte === MINUS || (byte >= 0x30 && byte <= 0x39)) this.#number(slot, byte === MINUS);
    else if (byte === 0x74 && kind === 'boolean') tokens.keyword(TRUE, 0);
    else if (byte === 0x66 && kind === 'boolean') tokens.keyword(ALSE, 1);
    else if (byte === 0x6e) tokens.keyword(NULL, 0);
    else if (byte === OPEN_LIST && kind === 'list') this.#list(slot.item, depth);
    else if (byte === OPEN_OBJECT && kind === 'map') this.#map(slot, depth);
    else this.#other(slot, byte, depth);
  }

  #number(slot: Slot, isNegative: boolean): void {
    const { at, end } = tokens;
    tokens.number();
    const { digits, isWhole } = tokens;
    const isSafe = isWhole
      ? digits <= slot.safeDigits || tokens.isAtMost(slot.maxDigits)
      : slot.kind === 'double' && digits <= slot.safeDigits;
    if (!isSafe || (isNegative && !slot.isSigned)) respell(slot, at, end, fitNumber(slot.shape, tokens.source(at)));
  }

  #other(slot: Slot, byte: number, depth: number): void {
    const { at, end } = tokens;
    this.#anything(depth);
    respell(slot, at, end, byte === QUOTE ? fitString(slot.shape, tokens.decode(at, tokens.at)) : undefined);
  }

  #struct(slot: Slot, depth: number): void {
    const stamp = (this.#stamp = (this.#stamp + 1) | 0);
    let missing = slot.fields.length;
    tokens.expect(OPEN_OBJECT);
    if (tokens.peek() === CLOSE_OBJECT) {
      tokens.at++;
    } else {
      let key = slot.start;
      do {
        const start = tokens.end;
        tokens.peek();
        key = key.next !== undefined && tokens.acceptKey(key.next) ? key.next : (key.next = this.#findKey(slot));
        if (key.slot === undefined) {
          this.#anything(depth + 1);
          this.undeclared++;
          tokens.end = start;
          continue;
        }
        if (key.stamp === stamp) throw new Misfit(`has ${oneLine(key.slot.path)} twice`);
        key.stamp = stamp;
        missing--;
        if (key.renamed !== undefined) {
          tokens.end = start;
          tokens.write(key.renamed);
        }
        const valueStart = tokens.end;
        this.#value(key.slot, depth + 1);
        if (key.span >= 0) this.#noteSpan(key, valueStart, tokens.end);
        tokens.put(COMMA);
      } while (tokens.more(CLOSE_OBJECT));
    }
    if (missing > 0) this.#fill(slot, stamp);
    tokens.end--;
    tokens.put(CLOSE_OBJECT);
  }

  #fill(slot: Slot, stamp: number): void {
    for (const key of slot.fields) {
      if (key.stamp === stamp) continue;
      key.stamp = stamp;
      tokens.putNull(key);
      if (key.span >= 0) this.#noteSpan(key, tokens.end - 'null,'.length, tokens.end - 1);
    }
  }

  #noteSpan({ span }: Key, start: number, end: number): void {
    this.#spans[this.#firstSpan + span * 2] = start;
    this.#spans[this.#firstSpan + span * 2 + 1] = end;
  }

  #findKey(slot: Slot): Key {
    for (const key of slot.fields) if (tokens.acceptKey(key)) return key;
    const name = tokens.decodedString();
    tokens.expect(COLON);
    const known = slot.keys.get(name);
    if (known) return known;
    if (slot.keys.size >= slot.fields.length + MAX_UNDECLARED || name.length > MAX_NAME_LENGTH) return slot.start;
    const key = new Key(name, undefined, undefined);
    slot.keys.set(name, key);
    this.#onUndeclared(slot.below(name));
    return key;
  }

  #list(item: Slot | undefined, depth: number): void {
    tokens.expect(OPEN_LIST);
    if (tokens.accept(CLOSE_LIST)) return;
    do {
      if (item) this.#value(item, depth + 1);
      else this.#anything(depth + 1);
    } while (tokens.accept(COMMA));
    tokens.expect(CLOSE_LIST);
  }

  #map({ shape, item, path }: Slot, depth: number): void {
    tokens.expect(OPEN_OBJECT);
    if (tokens.accept(CLOSE_OBJECT) || shape.kind !== 'map') return;
    const where = path && ` in ${path}`;
    let keys: Set<string> | undefined;
    let [firstStart, firstStop] = [-1, -1];
    do {
      if (firstStart < 0 && shape.key.kind === 'text' && tokens.peek() === QUOTE) {
        // Many maps have one key, which need not be decoded.
        firstStart = tokens.at;
        tokens.string();
        firstStop = tokens.at;
      } else {
        keys ??= new Set(firstStart < 0 ? [] : [tokens.decode(firstStart, firstStop)]);
        const key = tokens.decodedString();
        if (keys.has(key)) throw new Misfit(`repeats a key${oneLine(where)}`, key);
        if (!fitsKey(shape.key, key)) throw new Misfit(`has a key${oneLine(where)} that is no ${shape.key.sql}`, key);
        keys.add(key);
      }
      tokens.expect(COLON);
      this.#value(item!, depth + 1);
    } while (tokens.accept(COMMA));
    tokens.expect(CLOSE_OBJECT);
  }

  #anything(depth: number): void {
    if (depth > MAX_DEPTH) throw new Misfit(`is nested more than ${MAX_DEPTH} deep`);
    const byte = tokens.peek();
    if (byte === QUOTE) tokens.string();
    else if (byte === OPEN_OBJECT) this.#anyObject(depth);
    else if (byte === OPEN_LIST) this.#list(undefined, depth);
    else if (byte === 0x74) tokens.keyword(TRUE, 0);
    else if (byte === 0x66) tokens.keyword(ALSE, 1);
    else if (byte === 0x6e) tokens.keyword(NULL, 0);
    else tokens.number();
  }

  #anyObject(depth: number): void {
    tokens.expect(OPEN_OBJECT);
    if (tokens.accept(CLOSE_OBJECT)) return;
    do {
      if (tokens.peek() !== QUOTE) throw tokens.malformed();
      tokens.string();
      tokens.expect(COLON);
      this.#anything(depth + 1);
    } while (tokens.accept(COMMA));
    tokens.expect(CLOSE_OBJECT);
  }
}

/** Replaces the value that was just copied, which began at `at` in the input and at `end` in the output. */
function respell({ shape, path }: Slot, at: number, end: number, json: string | undefined): void {
  if (json === undefined) {
    const type =
      'item' in shape || shape.kind === 'struct' || shape.kind === 'enum' ? shape.kind.toUpperCase() : shape.sql;
    const problem = path ? `has a value in ${oneLine(path)} that does not fit` : 'does not fit';
    throw new Misfit(`${problem} the type ${type}`, tokens.source(at));
  }
  tokens.end = end;
  tokens.write(json);
}
