import type { Database } from '../duckdb/database.js';
import { keyTextSql } from './digest.js';
import { type Output, sinkNames } from './output.js';
import { collectResults } from './results.js';
import { liveRowsSql } from './stored-rows.js';

export interface Difference {
  readonly count: number;
  readonly sampleKeys: readonly string[];
}

export interface Comparison {
  /** In the query's result. */
  readonly rows: number;
  readonly missing: Difference;
  readonly stray: Difference;
  readonly altered: Difference;
}

const SAMPLE_SIZE = 5;
const TOLERANCES: Readonly<Record<string, number>> = { DOUBLE: 1e-9, FLOAT: 1e-6 };

/** A sum of floating-point numbers depends on their order, in its last digits. */
export function inexactColumns({ plan, columns, key }: Output): number[] {
  return [...columns.keys()].filter(
    (index) => plan.aggregates && columns[index]!.type in TOLERANCES && !key.includes(index),
  );
}

/** Compares a whole evaluation with the live rows of the table `stored` of `readStoredRows`, whose inexact columns are undigested. */
export async function compare(db: Database, output: Output, rows: string, stored: string): Promise<Comparison> {
  const inexact = inexactColumns(output);
  const exact = [...output.columns.keys()].filter((index) => !inexact.includes(index));
  const results = await collectResults(db, output, rows, exact);
  const isClose = inexact.map((index) => {
    const [a, b] = [`f.c${index}`, `s.c${index}`];
    const margin = `${TOLERANCES[output.columns[index]!.type]} * greatest(abs(${a}), abs(${b}), 1)`;
    return `coalesce(${a} is not distinct from ${b} or (isfinite(${a} - ${b}) and abs(${a} - ${b}) <= ${margin}), false)`;
  });
  const key = sinkNames(output.key).join(', ');
  const found = await db.rows<Difference & { kind: string }>(`
    select kind, count(*)::double as count, min(${keyTextSql(output)}, ${SAMPLE_SIZE}) as sampleKeys
    from (select ${key},
                 case when s._lj_digest is null then 'missing' when f._lj_digest is null then 'stray'
                      when not (${['f._lj_digest = s._lj_digest', ...isClose].join(' and ')}) then 'altered' end as kind
          from (${results}) f full join (${liveRowsSql(output, stored)}) s using (${key}))
    where kind is not null group by kind`);
  const { count } = await db.row<{ count: number }>('select count(*)::double as count from fresh');
  await db.run(`drop table fresh; drop table ${stored}`);
  const of = (kind: string): Difference => {
    const { count = 0, sampleKeys = [] } = found.find((it) => it.kind === kind) ?? {};
    return { count, sampleKeys };
  };
  return { rows: count, missing: of('missing'), stray: of('stray'), altered: of('altered') };
}
