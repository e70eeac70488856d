import { literal } from '../duckdb/quote.js';
import type { DuckDBDataChunk } from '../packages/duckdb.js';
import { cellsOf, readStrings } from '../query/formats/vectors.js';
import type { Batch } from './batch.js';
import type { BoundQuery } from './bind.js';
import { integersOf } from './bridge.js';
import type { Checker } from './json/checker.js';
import { memberStart } from './json/slot.js';
import { type JsonNames, spellingOf } from './json/spelling.js';
import { ByteWriter } from './json/writer.js';

/** A stretch of an output object: a field that is copied from the message, or neighbouring columns that DuckDB gives. */
type Part =
  { readonly key: Buffer; readonly span: number } | { readonly sql: string; readonly spell: (json: Buffer) => Buffer };

/** How the output's JSON is put together. */
export class Layout {
  readonly #parts: Part[] = [];
  /** Whether the output is the message itself. */
  readonly #isWhole: boolean;

  constructor({ columns, plan: { copying, shape } }: BoundQuery, names: JsonNames, checker: Checker) {
    const { sources } = copying;
    const jsonNames = columns.map(({ name }) => names.get(name) ?? name);
    for (let start = 0, end = 1; start < columns.length; start = end++) {
      const field = sources[start];
      if (field !== undefined) {
        this.#parts.push({ key: memberStart(jsonNames[start]!), span: checker.watch([field]) });
        continue;
      }
      while (end < columns.length && sources[end] === undefined) end++;
      const members = jsonNames.slice(start, end).map((name, at) => `${keySql(name)}, c${start + at}`);
      const types = columns.slice(start, end).map(({ type }) => type);
      this.#parts.push({ sql: `json_object(${members.join(', ')})`, spell: spellingOf(types, names) });
    }
    this.#isWhole =
      columns.length === shape.fields.length &&
      shape.fields.every(({ name }, index) => sources[index] === index && jsonNames[index] === name);
  }

  /** What to select after the message's index, from columns named `c0` and so on. */
  get selectList(): string[] {
    return this.#parts.flatMap((part) => ('sql' in part ? part.sql : []));
  }

  /** Gives each row of a chunk, but those of the messages to `skip`. */
  read(
    chunk: DuckDBDataChunk,
    batch: Batch,
    skip: (index: number) => boolean,
    emit: (index: number, value: Buffer) => void,
  ): void {
    const indexes = integersOf(chunk, 0);
    let column = 1;
    const strings = this.#parts.map((part) => ('sql' in part ? readStrings(cellsOf(chunk, column++)) : undefined));
    const writer = new ByteWriter();
    indexes.forEach((index, row) => {
      if (skip(index)) return;
      if (this.#isWhole) return emit(index, batch.values[index]!);
      this.#parts.forEach((part, at) => {
        writer.ascii(at === 0 ? '{' : ',');
        if ('span' in part) {
          writer.bytes(part.key);
          batch.copySpan(index, part.span, writer);
        } else {
          const { bytes, offsets } = strings[at]!;
          const json = part.spell(bytes.subarray(offsets[row], offsets[row + 1]));
          writer.bytes(json, 1, json.length - 1);
        }
      });
      writer.ascii('}');
      emit(index, writer.take());
    });
  }
}

/** SQL text cannot hold NUL. */
function keySql(name: string): string {
  return name.split('\0').map(literal).join(' || chr(0) || ');
}
