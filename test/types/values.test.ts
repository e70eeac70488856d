import fc from 'fast-check';
import { expect, test } from 'vitest';
import { withEmbedded } from '../support/embedded.js';
import { createDatabase, type TestDatabase } from '../support/postgres.js';
import { SAMPLES, TYPE_DEFINITIONS } from './samples.js';

type Value = string | null | Value[];

const RANDOM_VALUES = 100;
const SEED = 20;
const samples = Object.entries(SAMPLES);
const valuesOf = samples.map(([, { edges, random }]): Value[] => [
  ...edges,
  null,
  ...fc.sample(random, { seed: SEED, numRuns: RANDOM_VALUES }),
]);
const ROWS = Math.max(...valuesOf.map((values) => values.length));

interface Shape {
  readonly dimensions: number;
  /** `domain` is a domain over the type. With `_list` after it, it is one over the type's array. */
  readonly declare: (type: string, domain: string) => string;
  /** `pick` gives the type's values from the row's own on. */
  readonly value: (pick: (offset: number) => Value, row: number) => Value;
}

const single: Shape['value'] = (pick) => pick(0);
const flat: Shape['value'] = (pick, row) => (row === ROWS - 1 ? null : [[pick(0)], [], [pick(-1), pick(0)]][row % 3]!);
const SHAPES: Record<string, Shape> = {
  'single values': { dimensions: 0, declare: (type) => type, value: single },
  domains: { dimensions: 0, declare: (_, domain) => domain, value: single },
  arrays: { dimensions: 1, declare: (type) => `${type}[]`, value: flat },
  'arrays of domains': { dimensions: 1, declare: (_, domain) => `${domain}[]`, value: flat },
  'domains over arrays': { dimensions: 1, declare: (_, domain) => `${domain}_list`, value: flat },
  'arrays of three dimensions': {
    dimensions: 3,
    declare: (type) => `${type}[][][]`,
    value: (pick, row) => (row === ROWS - 1 ? [] : [[[pick(0), pick(1)]], [[pick(2), null]]]),
  },
};

test.each(Object.entries(SHAPES))('%s of every type keep their value, by copy and by stream', async (_, shape) => {
  const database = await createDatabase();
  const domains = samples.map(
    ([type], at) => `create domain d${at} as ${type}; create domain d${at}_list as ${type}[]`,
  );
  const columns = samples.map(([type], at) => `c${at} ${shape.declare(type, `d${at}`)}`);
  await database.query(`
    ${TYPE_DEFINITIONS}; ${domains.join(';')};
    create table samples (${columns.join(', ')}, id int primary key); create table returned (like samples)`);
  const rowsFrom = (firstId: number) =>
    Array.from({ length: ROWS }, (_, row) => [
      ...valuesOf.map((values) => shape.value((offset) => values.at((row + offset) % values.length)!, row)),
      String(firstId + row),
    ]);

  await insert(database, 'samples', rowsFrom(0));
  await withEmbedded(database, { tables: { samples: {} } }, async ({ sync, read }) => {
    await insert(database, 'samples', rowsFrom(ROWS)).then(sync);
    const brackets = '[]'.repeat(shape.dimensions);
    const [{ types }] = await read('samples', `[${samples.map((_, at) => `typeof(c${at})`)}] as types`);
    expect(types).toEqual(samples.map(([, { stored }]) => stored + brackets));

    const texts = samples.map((_, at) => `c${at}::varchar${brackets}`);
    const stored = await read('samples', `json_array(${texts.join(', ')}, id)::varchar as json`);
    const rows = stored.map(({ json }) =>
      (JSON.parse(json) as Value[]).map((value, at) => forPostgres(value, samples[at]?.[1].stored)),
    );
    await insert(database, 'returned', rows);
  });

  // Postgres reads what the lake holds, and must spell it as it spells the original. A numeric may gain trailing zeros.
  const differences = samples.map(([type], at) => {
    const spelled = (table: string) => (type === 'numeric' ? `${table}.c${at}` : `row(${table}.c${at})::text`);
    return `(select '${type}' as type, id, s.c${at}::text as sent, r.c${at}::text as returned
             from samples s left join returned r using (id) where ${spelled('s')} is distinct from ${spelled('r')} limit 3)`;
  });
  expect(await database.query(differences.join(' union all '))).toEqual([]);
  expect(await database.query('select count(*)::int from returned')).toEqual([{ count: 2 * ROWS }]);
});

async function insert(database: TestDatabase, table: string, rows: readonly Value[][]): Promise<void> {
  const tuples = rows.map((row, index) => `(${row.map((_, at) => `$${index * row.length + at + 1}`)})`);
  await database.query(`insert into ${table} values ${tuples}`, rows.flat());
}

/** From DuckDB's text of a value. */
function forPostgres(value: Value, stored: string | undefined): Value {
  if (Array.isArray(value)) return value.map((item) => forPostgres(item, stored));
  if (typeof value !== 'string' || stored === 'VARCHAR') return value;
  if (stored !== 'BLOB') return value.replace(/ \(BC\)(.*)/, '$1 BC');
  return `\\x${value.replace(/\\x(..)|./g, (character, hex) => hex ?? character.charCodeAt(0).toString(16))}`;
}
