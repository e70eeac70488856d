/** What the query writer knows of the SQL that it has written. */
import type { Kind } from './tables.js';

export interface Value {
  readonly sql: string;
  readonly kind: Kind | 'list';
  readonly isNullable: boolean;
}

/** Something to select from. Its values are spelled as the enclosing query would spell them. */
export interface Rows {
  readonly sql: string;
  readonly values: readonly Value[];
  /** Together they are unique, even where an outer join has made some of them null. */
  readonly key: readonly Value[];
}

export const computed = (sql: string, kind: Value['kind'] = 'int'): Value => ({ sql, kind, isNullable: true });
export const list = (values: readonly Value[]) => values.map(({ sql }) => sql).join(', ');
export const ofKind = (values: readonly Value[], ...kinds: string[]) =>
  values.filter(({ kind }) => kinds.includes(kind));
export const nullable = (values: readonly Value[]) => values.map((value) => ({ ...value, isNullable: true }));
