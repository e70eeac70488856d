/**
 * Copies JSON's tokens from one buffer to another, and checks their syntax. Every byte of every message passes here, so
 * the buffers are constants, whose pages cost nothing until they are touched, and text moves four bytes at a time.
 */
import { Misfit } from './misfit.js';
import type { Key } from './slot.js';

export const MAX_BYTES = 16e6;
/** With a null for each missing field. */
const MAX_FILLED_BYTES = 2 * MAX_BYTES;
/** Zeros after the input end every loop, and a word may be written past the output's end. */
const PADDING = 16;

const input = Buffer.allocUnsafeSlow(MAX_BYTES + PADDING);
const output = Buffer.allocUnsafeSlow(MAX_FILLED_BYTES + PADDING);
const inputWords = new DataView(input.buffer);
const outputWords = new DataView(output.buffer);

const [QUOTE, BACKSLASH, COMMA, MINUS, ZERO] = [0x22, 0x5c, 0x2c, 0x2d, 0x30];
const SIMPLE_ESCAPES = Buffer.from('"\\/bfnrt');
export const NULL = wordOf('null');
export const TRUE = wordOf('true');
export const ALSE = wordOf('alse');

export class Tokens {
  /** The next byte to read, and the next to write. */
  at = 0;
  end = 0;
  length = 0;
  /** Of the last number. With an exponent, it has more digits than any type takes unseen. */
  digits = 0;
  isWhole = true;

  load(json: Buffer): void {
    input.set(json);
    inputWords.setFloat64(json.length, 0);
    this.at = this.end = 0;
    this.length = json.length;
  }

  /** A copy of what was written. */
  take(into: Buffer, start: number): void {
    output.copy(into, start, 0, this.end);
  }

  /** The next byte after any white space. */
  peek(): number {
    let byte = input[this.at]!;
    while (byte <= 0x20 && (byte === 0x20 || byte === 0x0a || byte === 0x0d || byte === 0x09)) byte = input[++this.at]!;
    return byte;
  }

  /** Copies the byte, if it is next. */
  accept(byte: number): boolean {
    if (this.peek() !== byte) return false;
    this.at++;
    output[this.end++] = byte;
    return true;
  }

  expect(byte: number): void {
    if (!this.accept(byte)) throw this.malformed();
  }

  /** Copies `"name":`, if it is next in just that spelling. */
  acceptKey(key: Key): boolean {
    const { at } = this;
    const { length, middle } = key;
    if (inputWords.getInt32(at, true) !== key.head) return false;
    for (let index = 0; index < middle.length; index++) {
      if (inputWords.getFloat64(at + Math.min(4 + index * 8, length - 8), true) !== middle[index]) return false;
    }
    if (inputWords.getInt32(at + length - 4, true) !== key.tail) return false;
    this.at = at + length;
    this.#putKey(key);
    return true;
  }

  /** Copies `true`, `false` or `null`, given as the word of its last four letters. */
  keyword(word: number, skipped: 0 | 1): void {
    if (inputWords.getInt32(this.at + skipped, true) !== word) throw this.malformed();
    output[this.end] = input[this.at]!;
    outputWords.setInt32(this.end + skipped, word, true);
    this.at += 4 + skipped;
    this.end += 4 + skipped;
  }

  string(): void {
    let at = this.at + 1;
    const shift = this.end - this.at;
    output[this.end] = QUOTE;
    for (;;) {
      const word = inputWords.getInt32(at, true);
      outputWords.setInt32(at + shift, word, true);
      // The high bit is set in the first byte that is a quote, a backslash or a control character.
      const below = ((word ^ 0x22222222) - 0x01010101) | ((word ^ 0x5c5c5c5c) - 0x01010101) | (word - 0x20202020);
      const marks = below & ~word & 0x80808080;
      if (marks === 0) {
        at += 4;
        continue;
      }
      at += (31 - Math.clz32(marks & -marks)) >> 3;
      if (input[at] === QUOTE) break;
      for (const stop = at + this.#escapeLength(at); at < stop; at++) output[at + shift] = input[at]!;
    }
    this.at = at + 1;
    this.end = at + 1 + shift;
  }

  /** Copies a string, and gives its content. */
  decodedString(): string {
    if (this.peek() !== QUOTE) throw this.malformed();
    const start = this.at;
    this.string();
    return this.decode(start, this.at);
  }

  decode(start: number, stop: number): string {
    const text = input.toString('utf8', start + 1, stop - 1);
    return text.includes('\\') ? (JSON.parse(`"${text}"`) as string) : text;
  }

  number(): void {
    if (input[this.at] === MINUS) output[this.end++] = input[this.at++]!;
    const first = this.at;
    this.digits = this.#digits();
    if (this.digits > 1 && input[first] === ZERO) throw this.malformed(first + 1);
    this.isWhole = input[this.at] !== 0x2e;
    if (!this.isWhole) {
      output[this.end++] = input[this.at++]!;
      // Enough zeros after the point make a number too small for a double.
      if (this.#digits() > 100) this.digits = MAX_BYTES;
    }
    if ((input[this.at]! | 0x20) !== 0x65) return;
    output[this.end++] = input[this.at++]!;
    if (input[this.at] === MINUS || input[this.at] === 0x2b) output[this.end++] = input[this.at++]!;
    this.#digits();
    this.digits = MAX_BYTES;
  }

  /** Whether the last number, a whole one, has as many digits as the limit and does not exceed it. */
  isAtMost(limit: Buffer): boolean {
    if (this.digits !== limit.length) return false;
    let index = 0;
    while (index < limit.length - 1 && input[this.at - limit.length + index] === limit[index]) index++;
    return input[this.at - limit.length + index]! <= limit[index]!;
  }

  /** After a member or an item: reads the comma or the closing bracket, and tells whether more follow. */
  more(closing: number): boolean {
    const byte = this.peek();
    if (byte !== COMMA && byte !== closing) throw this.malformed();
    this.at++;
    return byte === COMMA;
  }

  /** Writes a byte in the stead of one that was read. */
  put(byte: number): void {
    output[this.end++] = byte;
  }

  /** Writes `"name":null,`. */
  putNull(key: Key): void {
    this.#reserve(key.length + 5);
    if (key.renamed) this.write(key.renamed);
    else this.#putKey(key);
    outputWords.setInt32(this.end, NULL, true);
    output[this.end + 4] = COMMA;
    this.end += 5;
  }

  /** Writes what the input does not have. */
  write(text: Buffer | string): void {
    this.#reserve(Buffer.byteLength(text));
    this.end += typeof text === 'string' ? output.write(text, this.end) : text.copy(output, this.end);
  }

  /** What was read since a position. */
  source(start: number): string {
    return input.toString('utf8', start, this.at);
  }

  malformed(at = this.at): Misfit {
    if (at >= this.length) return new Misfit('is not JSON: it ends too soon');
    return new Misfit(`is not JSON from byte ${at + 1} on`, input.toString('utf8', at, Math.min(at + 20, this.length)));
  }

  #putKey({ length, head, middle, tail }: Key): void {
    const { end } = this;
    outputWords.setInt32(end, head, true);
    for (let index = 0; index < middle.length; index++) {
      outputWords.setFloat64(end + Math.min(4 + index * 8, length - 8), middle[index]!, true);
    }
    outputWords.setInt32(end + length - 4, tail, true);
    this.end = end + length;
  }

  #digits(): number {
    const first = this.at;
    let { at, end } = this;
    for (let byte = input[at]!; byte >= ZERO && byte <= 0x39; byte = input[++at]!) output[end++] = byte;
    if (at === first) throw this.malformed();
    this.at = at;
    this.end = end;
    return at - first;
  }

  #escapeLength(at: number): number {
    if (input[at] !== BACKSLASH) throw this.malformed(at);
    const letter = input[at + 1]!;
    for (let index = 0; index < SIMPLE_ESCAPES.length; index++) if (SIMPLE_ESCAPES[index] === letter) return 2;
    const unit = escapedUnit(at);
    if (unit < 0) throw this.malformed(at);
    if (unit >> 11 !== 0xd800 >> 11) return 6;
    if (unit < 0xdc00 && escapedUnit(at + 6) >> 10 === 0xdc00 >> 10) return 12;
    throw new Misfit(`has half of a surrogate pair at byte ${at + 1}, which is no character`);
  }

  #reserve(bytes: number): void {
    if (this.end + bytes + this.length - this.at <= MAX_FILLED_BYTES) return;
    throw new Misfit(`is larger than ${MAX_FILLED_BYTES / 1e6}MB once its missing fields are filled in`);
  }
}

/** The UTF-16 code unit of a `\uXXXX`, or -1. */
function escapedUnit(at: number): number {
  if (input[at] !== BACKSLASH || input[at + 1] !== 0x75) return -1;
  let unit = 0;
  for (let index = at + 2; index < at + 6; index++) {
    const byte = input[index]!;
    const letter = byte | 0x20;
    if (byte >= ZERO && byte <= 0x39) unit = unit * 16 + byte - ZERO;
    else if (letter >= 0x61 && letter <= 0x66) unit = unit * 16 + letter - 0x61 + 10;
    else return -1;
  }
  return unit;
}

function wordOf(letters: string): number {
  return Buffer.from(letters).readInt32LE();
}
