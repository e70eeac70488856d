import { type DuckDBDataChunk, type DuckDBType, DuckDBTypeId } from '../../packages/duckdb.js';
import type { Column, Database } from '../../duckdb/database.js';
import { identifier, literal } from '../../duckdb/quote.js';

/** A query that is bound and has not run. */
export interface Result {
  readonly sql: string;
  readonly columns: readonly Column[];
}

/** Runs the query. It yields nothing before the query has given a row or ended, so an early failure writes nothing. */
export type Encoder<Piece = Uint8Array> = (db: Database, result: Result) => AsyncIterable<Piece>;

/** How `selectSql` names a column of the result. */
export function columnSql(index: number): string {
  return `c${index}`;
}

/** Selects from the result, in its order. Unlike a subquery, `query` takes DESCRIBE, and a closing `;` or comment. */
export function selectSql({ sql, columns }: Result, expressions: readonly string[]): string {
  const names = columns.map((_, index) => columnSql(index));
  return `select ${expressions.join(', ')} from query(${literal(sql)}) as result(${names.join(', ')})`;
}

/** DuckDB works only a little ahead of the consumer. A chunk's memory is valid until the next is asked for. */
export async function* streamChunks(db: Database, sql: string): AsyncGenerator<DuckDBDataChunk> {
  // Unless it preserves insertion order, DuckDB streams sorted rows from several threads at once, and so out of order.
  // An OFFSET makes it use one thread for sorted rows, and costs others nothing.
  const result = await db.connection.stream(`${sql} offset 0`);
  let next = result.fetchChunk();
  try {
    for (let chunk = await next; chunk && chunk.rowCount > 0; chunk = await next) {
      next = result.fetchChunk();
      // It may fail while we wait for the consumer. The loop then throws.
      next.catch(() => undefined);
      yield chunk;
      // The garbage collector does not know how much text a chunk holds, and would free it too late.
      chunk.reset();
    }
  } finally {
    db.connection.interrupt();
    await next.catch(() => undefined);
    result.closeSync();
  }
}

/** The columns' names, with a repeated `id` as `id_1`. */
export function distinctNames(columns: readonly Column[]): string[] {
  const given = new Set(columns.map(({ name }) => name.toLowerCase()));
  const taken = new Set<string>();
  return columns.map(({ name }) => {
    let free = name;
    for (let n = 1; taken.has(free.toLowerCase()) || (free !== name && given.has(free.toLowerCase())); n++) {
      free = `${name}_${n}`;
    }
    taken.add(free.toLowerCase());
    return free;
  });
}

export function isNumber({ typeId }: DuckDBType): boolean {
  return /INT$|^(INTEGER|FLOAT|DOUBLE|DECIMAL|BIGNUM)$/.test(DuckDBTypeId[typeId]);
}

/** The SQL name of a type in which every scalar type, however deep, is replaced. */
export function mapTypeSql(type: DuckDBType, scalarSql: (scalar: DuckDBType) => string): string {
  const inner = (child: DuckDBType): string => mapTypeSql(child, scalarSql);
  switch (type.typeId) {
    case DuckDBTypeId.LIST:
    case DuckDBTypeId.ARRAY:
      return `${inner(type.valueType)}[]`;
    case DuckDBTypeId.MAP:
      return `MAP(${inner(type.keyType)}, ${inner(type.valueType)})`;
    case DuckDBTypeId.STRUCT: {
      const fields = type.entryTypes.map((entry, index) => `${identifier(fieldName(type, index))} ${inner(entry)}`);
      return `STRUCT(${fields.join(', ')})`;
    }
    default:
      return scalarSql(type);
  }
}

/** The fields of `(1, 2)` have no names. */
export function fieldName({ entryNames }: { readonly entryNames: readonly string[] }, index: number): string {
  return entryNames[index] || `v${index + 1}`;
}
