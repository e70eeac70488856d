import { type Place, refuse } from '../refusal.js';
import type { Job, Namespace } from '../syntax/job.js';
import type { Node } from '../syntax/tree.js';
import type { UserFunction } from '../types.js';
import type { Site, Value } from './value.js';

export interface Column {
  readonly name: string;
  /** It refuses a column that cannot be translated, which so does no harm until it is used. */
  readonly read: () => Value;
}

/** Something in FROM, before it has its alias. */
export interface Relation {
  readonly sql: string;
  readonly columns: (alias: string) => Column[];
}

/** What the expressions and subqueries of one translation share. */
export interface Context {
  readonly job: Job;
  site(at: Place): Site;
  /** Undefined if the job declares none of that name. */
  userFunction(name: string, at: Place): UserFunction | undefined;
  /** Records something that looks at more than one row. */
  spansRows(what: string, at: Place): void;
  /** A subquery in an expression. */
  subquery(node: Node, scope: Scope): { readonly sql: string; readonly columns: readonly Column[] };
}

/** The names that an expression can see. */
export interface Scope {
  readonly context: Context;
  readonly namespace: Namespace;
  /** Those of WITH. */
  readonly definitions: ReadonlyMap<string, () => Relation>;
  readonly aliases: ReadonlyMap<string, readonly Column[]>;
  /** What `*` gives. */
  readonly columns: readonly Column[];
  readonly outer?: Scope;
}

/** Gives the column that a path starts with, and the names of the fields that follow. */
export function resolve(scope: Scope, path: readonly string[], at: Place): [Column, fields: string[]] {
  const [first, second] = path;
  const qualified = scope.aliases.get(first!)?.find(({ name }) => name === second);
  if (qualified) return [qualified, path.slice(2)];
  const [column, twin] = scope.columns.filter(({ name }) => name === first);
  if (twin) refuse(at, `The column ${first} is in two tables. Put its table's name before it.`);
  if (column) return [column, path.slice(1)];
  return scope.outer ? resolve(scope.outer, path, at) : refuse(at, `There is no column ${path.slice(0, 2).join('.')}.`);
}
