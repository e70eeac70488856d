import { messageOf } from '../../src/errors.js';
import { withEmbedded } from '../support/embedded.js';
import type { TestDatabase } from '../support/postgres.js';
import { Dice, rollsOf } from './dice.js';
import { randomQuery } from './queries.js';
import { createSql, randomInsert, randomStatements, randomTables, type Table } from './tables.js';

export interface Query {
  readonly sql: string;
  readonly key: readonly string[];
  /** The same for Postgres, which lacks QUALIFY. */
  readonly answer: string;
}

/** Plain SQL, so that a kept failure outlives changes to the generators. */
export interface Scenario {
  readonly schema: readonly string[];
  readonly queries: readonly Query[];
  /** Statements, and `CHECKPOINT` wherever the lake catches up. Those before the first are there at the first load. */
  readonly steps: readonly string[];
}

export interface Generated extends Scenario {
  readonly tables: readonly Table[];
  /** What each query was made from. */
  readonly rolls: readonly (readonly number[])[];
}

export interface Failure {
  /** Unknown if the pipeline failed as a whole. */
  readonly query?: number;
  readonly problem: string;
}

export const CHECKPOINT = '-- checkpoint';
const CHECKPOINTS = 5;
const ROLLS = 1500;

export function generate(seed: number, queryCount: number): Generated {
  const dice = new Dice(rollsOf(seed, 3 * ROLLS));
  const tables = randomTables(dice);
  const steps = tables.flatMap((table) => dice.several(4, 12, () => randomInsert(dice, table)));
  for (let count = 0; count < CHECKPOINTS; count++) {
    // A few changes leave most anchors alone, and so show one that was missed. Many meet in the same rows.
    const statements = dice.several(1, dice.pick([2, 4, 12]), () => randomStatements(dice, tables));
    steps.push(CHECKPOINT, ...statements.flatMap((some) => (dice.chance(30) ? [...some, 'commit'] : some)));
  }
  const rolls = Array.from({ length: queryCount }, () => rollsOf(dice.below(1e6) * 1000 + (seed % 1000), ROLLS));
  return { schema: tables.map(createSql), queries: rolls.map((it) => queryOf(tables, it)), steps, tables, rolls };
}

export function queryOf(tables: readonly Table[], rolls: readonly number[]): Query {
  return {
    ...randomQuery(new Dice(rolls), tables, 'duckdb'),
    answer: randomQuery(new Dice(rolls), tables, 'postgres').sql,
  };
}

/** Compares each table with Postgres's answer after the load and after every checkpoint. Gives the first difference. */
export async function play(database: TestDatabase, { schema, queries, steps }: Scenario): Promise<Failure | undefined> {
  const [first, ...rounds] = steps.join(';').split(CHECKPOINT);
  await database.query('drop schema public cascade; create schema public; create extension citext');
  await database.query([...schema, first].join(';'));
  const tables = Object.fromEntries(queries.map(({ sql, key }, index) => [`q${index}`, { query: sql, key }]));

  return withEmbedded(database, { tables }, async ({ sync, read }) => {
    for (const [round, statements] of ['', ...rounds].entries()) {
      if (round > 0) await database.query(statements).then(sync);
      for (const [query, { answer }] of queries.entries()) {
        const [expected, actual] = await Promise.all([
          database.query(`select to_json(r)::text as json from (${answer}) r`),
          read(`q${query}`, 'to_json(r)::varchar as json'),
        ]);
        const difference = differenceOf(actual, expected);
        if (difference) return { query, problem: `After checkpoint ${round}: ${difference}` };
      }
    }
  }).catch((error: unknown) => ({ problem: messageOf(error) }));
}

function differenceOf(actual: { json: string }[], expected: { json: string }[]): string | undefined {
  const [got, wanted] = [actual, expected].map((rows) =>
    rows.map(({ json }) => JSON.stringify(JSON.parse(json))).sort(),
  );
  if (got!.join() === wanted!.join()) return undefined;
  const only = (rows: string[], other: string[]) =>
    rows
      .filter((row) => !other.includes(row))
      .join(' ')
      .slice(0, 500);
  return `${got!.length} rows for ${wanted!.length}. Stray: ${only(got!, wanted!)} Missing: ${only(wanted!, got!)}`;
}
