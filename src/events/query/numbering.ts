/** Numbers the rows that come from a list. */
import type { LakejoinError } from '../../errors.js';
import { type Expression, operandsOf, type TableRef } from '../../sql/syntax.js';
import { become, call, integer, refusal, selectNode } from './nodes.js';

export function isJsonWalk({ function_name: name = '' }: Expression): boolean {
  return /^json_(each|tree)$/i.test(name);
}

/**
 * Turns `unnest(list)` or `range(…)` in FROM into a subquery that numbers its rows, in a column `order` if that is
 * given. DuckDB's WITH ORDINALITY counts on from one row's list to the next. Gives the names of the user's columns.
 */
export function unfold(ref: TableRef, order?: string): string[] {
  const source = ref.function as Expression;
  const name = source.function_name!.toLowerCase();
  const [list, ...others] = name === 'unnest' ? operandsOf(source) : [source];
  if (!list || others.length > 0) throw refusal('gives unnest() in FROM other than one list', 'Give it one list.');
  const hasOrdinality = ref.with_ordinality === 'WITH_ORDINALITY';
  const columns = hasOrdinality ? [name, 'ordinality'] : [(!ref.column_name_alias?.length && ref.alias) || name];
  const numbers = [...columns.slice(1), ...(order ? [order] : [])].map((alias) => subscripts(list, alias));
  become(ref, {
    type: 'SUBQUERY',
    alias: ref.alias || name,
    subquery: { node: selectNode([call('unnest', [list], columns[0]), ...numbers]) },
    column_name_alias: ref.column_name_alias ?? [],
  });
  return columns;
}

/** Whether it is `unnest(value)` or `unnest(value, recursive := true)`. */
export function isPlainUnnest({ function_name: name = '', arguments: operands = [] }: Expression): boolean {
  const isRecursive = ({ name: option = '', expression }: (typeof operands)[number]): boolean =>
    /^recursive$/i.test(option) && expression.literal?.text === 'true';
  return /^un(nest|list)$/i.test(name) && operands.slice(1).every(isRecursive);
}

/**
 * Makes `numbers` count the rows of a plain unnest in the same select list. What is unnested may be a struct, a list or
 * a list of lists, and only DuckDB's binder knows which.
 */
export async function numberUnnest(
  unnest: Expression,
  numbers: Expression,
  binds: () => Promise<boolean>,
): Promise<void> {
  const [value, recursive] = operandsOf(unnest);
  const numberBy = (list: Expression | undefined): Promise<boolean> => {
    become(numbers, list ? subscripts(list, '') : integer(0));
    return binds();
  };
  if (recursive && (await numberBy(call('flatten', [value!])))) throw unordered(unnest);
  if (!(await numberBy(value))) await numberBy(undefined);
}

export function unordered({ function_name: name }: Expression): LakejoinError {
  return refusal(
    `has a use of ${name}() in a joined subquery whose rows cannot be kept in order`,
    'Write unnest(list) in FROM, once for each level.',
  );
}

function subscripts(list: Expression, alias: string): Expression {
  return call('generate_subscripts', [structuredClone(list), integer(1)], alias);
}
