import { closeSync, openSync, writeSync } from 'node:fs';

/**
 * Rows on their way into DuckDB, in the text format of Postgres's COPY: tabs between values, `\N` for null, and
 * backslash escapes, so that no value holds a raw tab or line end. The first line is a header that says nothing.
 */
export interface SpoolFile {
  readonly path: string;
  readonly rows: number;
  readonly bytes: number;
  readonly longestLine: number;
}

const BUFFER_BYTES = 256 * 1024;
const [TAB, LINE_FEED, RETURN, BACKSLASH] = [0x09, 0x0a, 0x0d, 0x5c];

/** Writes a spool file without making a string of any value. */
export class Spool {
  readonly #descriptor: number;
  #buffer = Buffer.allocUnsafe(BUFFER_BYTES);
  #end = 0;
  #lineStart = 0;
  #flushed = 0;
  #rows = 0;
  #longestLine = 0;

  constructor(
    readonly path: string,
    columnCount: number,
  ) {
    this.#descriptor = openSync(path, 'w', 0o600);
    // DuckDB would drop a byte order mark from the first value of a file.
    this.line(Buffer.from(`${Array<string>(columnCount).fill('-').join('\t')}\n`));
    this.#rows = 0;
  }

  get bytes(): number {
    return this.#flushed + this.#end;
  }

  /** Adds a whole line, as COPY sends it. */
  line(line: Buffer): void {
    this.startRow(line.length);
    this.#buffer.set(line, this.#end);
    this.#end += line.length;
    this.endRow();
  }

  /** Makes room for a row. A value takes up to twice its length, and one byte more. */
  startRow(maxBytes: number): void {
    if (this.#end + maxBytes > this.#buffer.length) {
      this.#flush();
      const size = Math.max(maxBytes, BUFFER_BYTES);
      if (size !== this.#buffer.length) this.#buffer = Buffer.allocUnsafe(size);
    }
    this.#lineStart = this.#end;
  }

  /** Adds a value that needs no escaping, or a marker such as `\N`. */
  raw(value: Uint8Array): void {
    const buffer = this.#buffer;
    let end = this.#end;
    for (let at = 0; at < value.length; at++) buffer[end++] = value[at]!;
    buffer[end++] = TAB;
    this.#end = end;
  }

  /** Adds a whole number that is not negative. */
  number(value: number): void {
    let digits = 1;
    for (let limit = 10; limit <= value; limit *= 10) digits++;
    const buffer = this.#buffer;
    for (let at = this.#end + digits - 1, rest = value; at >= this.#end; at--) {
      const tens = Math.floor(rest / 10);
      buffer[at] = 0x30 + rest - tens * 10;
      rest = tens;
    }
    buffer[this.#end + digits] = TAB;
    this.#end += digits + 1;
  }

  text(source: Buffer, from: number, to: number): void {
    const buffer = this.#buffer;
    let end = this.#end;
    for (let at = from; at < to; at++) {
      const byte = source[at]!;
      if (byte === BACKSLASH || (byte <= RETURN && (byte === TAB || byte === LINE_FEED || byte === RETURN))) {
        buffer[end++] = BACKSLASH;
        buffer[end++] = byte === BACKSLASH ? BACKSLASH : byte === TAB ? 0x74 : byte === LINE_FEED ? 0x6e : 0x72;
      } else {
        buffer[end++] = byte;
      }
    }
    buffer[end++] = TAB;
    this.#end = end;
  }

  endRow(): void {
    this.#buffer[this.#end - 1] = LINE_FEED;
    this.#longestLine = Math.max(this.#longestLine, this.#end - this.#lineStart);
    this.#rows++;
  }

  finish(): SpoolFile {
    try {
      this.#flush();
    } finally {
      this.abandon();
    }
    return { path: this.path, rows: this.#rows, bytes: this.#flushed, longestLine: this.#longestLine };
  }

  /** Closes the file. Whoever owns its folder deletes it. */
  abandon(): void {
    if (this.#buffer.length > 0) closeSync(this.#descriptor);
    this.#buffer = Buffer.alloc(0);
  }

  #flush(): void {
    for (let at = 0; at < this.#end;) at += writeSync(this.#descriptor, this.#buffer, at, this.#end - at);
    this.#flushed += this.#end;
    this.#end = 0;
  }
}
