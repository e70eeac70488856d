import { join } from 'node:path';
import fc from 'fast-check';
import { onTestFinished } from 'vitest';
import { Database } from '../../src/duckdb/database.js';
import { literal } from '../../src/duckdb/quote.js';
import { temporaryFolder } from './folder.js';

/** Expressions over the row number `i`. Those that repeat get a dictionary. */
export const FLAT_VALUES = {
  int: 'i::int',
  long: 'i + 9007199254740993',
  double: 'i / 7',
  text: "'row ' || i",
  boolean: 'i % 3 = 0',
  constant: "'same'",
  dictionary: "'value ' || i % 3",
  dictionaryRunThenMixed: "if(i < 40, 'run', 'value ' || i % 2)",
};

export const VALUES = {
  ...FLAT_VALUES,
  decimal: '(i % 2 / 4)::decimal(19, 2)',
  list: '[if(n = 1, null, n + i) for n in range(i % 4)]',
  longList: "['item ' || n % 2 for n in range(i % 2 * 130)]",
  sparseList: 'if(i % 100 = 0, [i], [])',
  nestedList: '[range(n) for n in range(i % 3)]',
  struct: "{a: if(i % 2 = 0, i, null), b: {c: 'value ' || i % 2}}",
  map: "map(['k' || n for n in range(i % 3)], range(i % 3))",
};

/** Which rows are null. */
export const NULLS = {
  none: 'false',
  all: 'true',
  alternate: 'i % 2 = 0',
  first: 'i = 0',
  scattered: 'hash(i) % 5 = 0',
  runs: 'i // 20 % 2 = 0',
  runThenMixed: 'i % 2048 > 100 and i % 2 = 0',
};

export interface Sample {
  readonly rows: number;
  readonly columns: readonly (readonly [value: keyof typeof VALUES, nulls: keyof typeof NULLS])[];
  /** More COPY options. */
  readonly layout?: string;
}

/** Samples around every boundary: of a group of 8, a padded run, a row group and a page. */
export function samples(values: Partial<typeof VALUES>): fc.Arbitrary<Sample> {
  const keyOf = <Table extends object>(table: Table) => fc.constantFrom(...(Object.keys(table) as (keyof Table)[]));
  return fc.record({
    rows: fc.oneof(fc.nat(20), fc.nat(300), fc.integer({ min: 240, max: 260 }), fc.integer({ min: 2040, max: 2320 })),
    columns: fc.array(fc.tuple(keyOf(values), keyOf(NULLS)), { minLength: 1, maxLength: 3 }),
    layout: fc.constantFrom('row_group_size 2048', 'row_group_size 122880', 'data_page_size_limit 1500'),
  });
}

export function sampleQuery({ rows, columns }: Sample): string {
  const list = columns.map(([value, nulls], index) => `if(${NULLS[nulls]}, null, ${VALUES[value]}) as c${index}`);
  return `select i, ${list.join(', ')} from range(${rows}) t(i)`;
}

export async function openSampleWriter() {
  const folder = await temporaryFolder();
  const db = await Database.open({ scratch: folder, memoryBytes: 1e9 });
  onTestFinished(() => db.close());
  let count = 0;
  async function write(sample: Sample, compression: 'snappy' | 'uncompressed'): Promise<string> {
    const file = join(folder, `${count++}.parquet`);
    const options = [`compression ${compression}`, ...(sample.layout ? [sample.layout] : [])];
    await db.run(`copy (${sampleQuery(sample)}) to ${literal(file)} (${options.join(', ')})`);
    return file;
  }
  return { db, write };
}
