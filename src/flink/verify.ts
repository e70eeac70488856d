import type { Config } from '../config/config.js';
import type { Database } from '../duckdb/database.js';
import { identifier } from '../duckdb/quote.js';
import { LakejoinError } from '../errors.js';
import { bindQuery } from '../events/bind.js';
import { bindingProblem } from '../sql/plan.js';
import type { Output } from './draft.js';
import { type Problem, Refusal } from './refusal.js';

/** Has DuckDB bind each query, so that what is written can be run. It needs no server. */
export async function verify(db: Database, config: Config, outputs: readonly Output[]): Promise<void> {
  const problems: Problem[] = [];
  for (const { at, sql, postgres } of outputs) {
    try {
      if (postgres.size > 0) await bindOverPostgres(db, config, postgres, sql);
      else await bindQuery(db, config, sql);
    } catch (error) {
      const why = error instanceof LakejoinError ? error.message : bindingProblem(error);
      // DuckDB quotes the query, whose strings may be secrets.
      const text = `lakejoin cannot run the translation of this INSERT: ${why.split('\n')[0]!.replace(/'.*'/, "'...'")}`;
      problems.push({ file: at.file, line: at.line, text });
    }
  }
  if (problems.length > 0) throw new Refusal(problems);
}

/** The query casts each column that the config gives no type, so text will do for those. */
async function bindOverPostgres(
  db: Database,
  { source }: Config,
  tables: Output['postgres'],
  sql: string,
): Promise<void> {
  await db.run('begin');
  try {
    for (const [[schema, name], columns] of tables) {
      const table = `${identifier(schema)}.${identifier(name)}`;
      await db.run(
        `create schema if not exists ${identifier(schema)}; create table if not exists ${table} (_lj_none int)`,
      );
      for (const column of new Set(columns)) {
        const type = source.columns[`${schema}.${name}.${column}`] ?? 'varchar';
        await db.run(`alter table ${table} add column if not exists ${identifier(column)} ${type}`);
      }
    }
    await db.describe(sql);
  } finally {
    await db.run('rollback');
  }
}
