import type { Database } from '../duckdb/database.js';

/** Kinds of DuckDB's functions. A macro is of the kinds of all that it calls. */
export interface Functions {
  readonly aggregates: ReadonlySet<string>;
  /** They give several rows or columns. */
  readonly expanding: ReadonlySet<string>;
  /** Their result can change while their arguments do not. */
  readonly unstable: ReadonlySet<string>;
}

/** DuckDB parses these as columns, or flags them as consistent. */
export const UNSTABLE_NAMES = [
  ...['current_date', 'current_time', 'current_timestamp', 'localtime', 'localtimestamp'],
  ...['current_localtime', 'current_localtimestamp', 'current_catalog', 'current_schema', 'version'],
  ...['current_user', 'current_role', 'session_user', 'user'],
];

let known: Promise<Functions> | undefined;

/** The answer is the same for the life of the process, and takes a while. */
export function listFunctions(db: Database): Promise<Functions> {
  return (known ??= readFunctions(db));
}

async function readFunctions(db: Database): Promise<Functions> {
  const rows = await db.rows<{ name: string; type: string; stability: string | null; body: string | null }>(`
    select distinct function_name as name, function_type as type, stability, macro_definition as body
    from duckdb_functions() where function_type in ('aggregate', 'macro') or stability <> 'CONSISTENT'`);
  const withCallers = (names: readonly string[]): Set<string> => {
    const found = new Set(names);
    const calls = (body: string): boolean =>
      Array.from(body.matchAll(/(\w+)"?\(|\b(current_\w+)/g)).some((call) => found.has((call[1] ?? call[2])!));
    for (let size = 0; size < found.size;) {
      size = found.size;
      for (const { name, body } of rows) if (body && calls(body)) found.add(name);
    }
    return found;
  };
  const flagged = rows.filter(({ name, stability }) => stability && stability !== 'CONSISTENT' && name !== 'error');
  return {
    aggregates: withCallers(rows.filter(({ type }) => type === 'aggregate').map(({ name }) => name)),
    expanding: withCallers(['unnest', 'unlist']),
    unstable: withCallers([...UNSTABLE_NAMES, ...flagged.map(({ name }) => name)]),
  };
}
