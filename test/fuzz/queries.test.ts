/**
 * A case is one random query over one random schema and history. FUZZ_CASES sets their number and FUZZ_SEED the first
 * seed. A failure is shrunk and written to regressions/, from where it runs with every later test.
 */
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { createDatabase } from '../support/postgres.js';
import { generate, play } from './scenario.js';
import { shrink } from './shrink.js';

const QUERIES_PER_SCHEMA = 10;
const SHRINKING_MS = 15 * 60_000;
const regressions = new URL('regressions/', import.meta.url);
const { FUZZ_CASES = 30, FUZZ_SEED = 1 } = process.env;
const seeds = Array.from(
  { length: Math.ceil(Number(FUZZ_CASES) / QUERIES_PER_SCHEMA) },
  (_, at) => Number(FUZZ_SEED) + at,
);

test.each(seeds)(
  'random queries equal Postgres after every checkpoint: seed %i',
  async (seed) => {
    const database = await createDatabase();
    const generated = generate(seed, QUERIES_PER_SCHEMA);
    const failure = await play(database, generated);
    if (failure) {
      const smallest = await shrink(generated, failure, (scenario) => play(database, scenario));
      mkdirSync(regressions, { recursive: true });
      writeFileSync(new URL(`seed-${seed}.yaml`, regressions), stringify(smallest, { lineWidth: 120 }));
    }
    expect(failure, `See test/fuzz/regressions/seed-${seed}.yaml`).toBeUndefined();
  },
  SHRINKING_MS,
);

test.each(existsSync(regressions) ? readdirSync(regressions) : [])(
  'a query that once failed equals Postgres: %s',
  async (file) => {
    const scenario = parse(readFileSync(new URL(file, regressions), 'utf8'));
    expect(await play(await createDatabase(), scenario)).toBeUndefined();
  },
);
