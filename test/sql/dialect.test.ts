import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { withEmbedded } from '../support/embedded.js';
import { createDatabase } from '../support/postgres.js';

const page = readFileSync(new URL('../../docs/queries.md', import.meta.url), 'utf8');
const rows = Array.from(page.split('## Differences from Postgres')[1]!.matchAll(/^\| (`.*)\|$/gm), ([, line]) =>
  line!.split('|').map((cell) => cell.trim().replaceAll('`', '')),
);

test('the documented differences from Postgres, and their remedies, are as the docs say', async () => {
  const database = await createDatabase();
  await database.query(`
    create extension citext; create type mood as enum ('sad', 'happy');
    create table t (id int primary key, mood mood, email citext, ratio real);
    insert into t values (1, 'sad', 'A@x', 0.1)`);
  const queryOf = (expressions: string[]) =>
    `select id, ${expressions.map((it, at) => `coalesce((${it})::text, 'null') as v${at}`)} from t`;
  const valuesOf = ([row]: object[]) => Object.values(row!).slice(1);
  const inPostgres = (expression: string) => database.query(queryOf([expression])).then(valuesOf, () => ['error']);
  const inLake = (expressions: string[]) =>
    withEmbedded(database, { tables: { t: { query: queryOf(expressions), key: 'id' } } }, ({ read }) => read('t')).then(
      valuesOf,
    );

  // One table serves all that run.
  const runnable = rows
    .flatMap(([expression, , ours, remedy]) => [ours === 'error' ? '' : expression!, remedy!])
    .filter(Boolean);
  const results = await inLake(runnable);
  const found = [];
  for (const [expression, , , remedy] of rows as [string, string, string, string][]) {
    const [theirs] = await inPostgres(expression);
    const ours = results[runnable.indexOf(expression)] ?? (await inLake([expression]).catch(() => ['error']))[0];
    found.push([
      expression,
      theirs,
      ours,
      remedy && (results[runnable.indexOf(remedy)] === theirs ? remedy : 'no remedy'),
    ]);
  }
  expect(found).toEqual(rows);
  expect(rows.length).toBeGreaterThan(10);
});
