import { Dice } from './dice.js';
import { randomQuery } from './queries.js';
import { type Failure, type Generated, queryOf, type Scenario } from './scenario.js';

const MAX_ATTEMPTS = 150;

/** A failing scenario with one query, as simple and with as few steps as some attempts can make it. */
export async function shrink(
  generated: Generated,
  failure: Failure,
  play: (scenario: Scenario) => Promise<Failure | undefined>,
): Promise<Scenario> {
  const { schema, tables } = generated;
  let attempts = 0;
  const scenarioOf = (rolls: readonly number[], steps: readonly string[]) => ({
    schema,
    queries: [queryOf(tables, rolls)],
    steps,
  });
  const fails = async (scenario: Scenario) => ++attempts <= MAX_ATTEMPTS && (await play(scenario)) !== undefined;

  let { steps } = generated;
  let rolls = failure.query === undefined ? undefined : generated.rolls[failure.query];
  for (const candidate of generated.rolls) if (!rolls && (await fails(scenarioOf(candidate, steps)))) rolls = candidate;
  if (!rolls) return { schema, queries: generated.queries, steps };

  const dice = new Dice(rolls);
  randomQuery(dice, tables, 'duckdb');
  const drop = () => [];
  const zero = (chunk: readonly number[]) => chunk.map(() => 0);
  const length = (candidate: readonly number[]) => queryOf(tables, candidate).sql.length;
  steps = await simplify(steps, drop, (candidate) => fails(scenarioOf(rolls!, candidate)));
  rolls = rolls.slice(0, dice.used);
  for (const simpler of [zero, drop]) {
    rolls = await simplify<number>(
      rolls,
      simpler,
      async (next, best) => length(next) < length(best) && fails(scenarioOf(next, steps)),
    );
  }
  return scenarioOf(rolls, steps);
}

/** Tries a simpler form of ever smaller runs of items, and keeps each that is accepted. */
async function simplify<Item>(
  items: readonly Item[],
  simpler: (chunk: readonly Item[]) => Item[],
  accepts: (candidate: readonly Item[], best: readonly Item[]) => Promise<boolean>,
): Promise<readonly Item[]> {
  for (let size = Math.ceil(items.length / 2); size >= 1; size = Math.floor(size / 2)) {
    for (let end = items.length; end > 0; end -= size) {
      const start = Math.max(end - size, 0);
      const candidate = [...items.slice(0, start), ...simpler(items.slice(start, end)), ...items.slice(end)];
      if (await accepts(candidate, items)) items = candidate;
    }
  }
  return items;
}
