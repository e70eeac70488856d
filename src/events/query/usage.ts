/** Which of a topic's columns DuckDB must get. Those that a query only hands on are copied past it, which is far quicker. */
import type { Column } from '../../duckdb/database.js';
import { aliasOf, columnUsage } from '../../sql/inputs.js';
import { foldCase } from '../../sql/names.js';
import { sameName } from '../../sql/scope.js';
import { type Expression, expressionsOf, type QueryNode, type TableRef, tableRefsOf } from '../../sql/syntax.js';
import { type Field, isVerbatim } from '../types/shape.js';

/** Every name that some expression may mean as a column, in lower case. */
export function namesIn(tree: unknown): Set<string> {
  const names = expressionsOf(tree).flatMap((it) => [
    ...(it.column_names ?? []),
    // `meta.*` and `comment.upper()`.
    ...(it.relation_name ? [it.relation_name] : []),
    ...(it.class === 'FUNCTION' ? (it.qualified_name as { path: string[] }).path.slice(0, -1) : []),
  ]);
  return new Set(names.map(foldCase));
}

/** The indexes of the fields that the query may read. */
export function fieldsRead(query: QueryNode, fields: readonly Field[]): number[] {
  const names = namesIn(query);
  const usages = tableRefsOf(query).map((ref) => columnUsage(query, ref));
  return fields.flatMap(({ name }, index) =>
    names.has(foldCase(name)) || usages.some((uses) => uses(name)) ? index : [],
  );
}

export interface Copying {
  /** For each output column, the index of the field that it is a copy of. */
  readonly sources: readonly (number | undefined)[];
  /** The fields that the rest of the query may read. */
  readonly read: readonly number[];
}

/** No two `columns` may have one name. */
export function findCopies(query: QueryNode, fields: readonly Field[], columns: readonly Column[]): Copying {
  const ref = query.from_table && topicIn(query.from_table);
  if (!ref || ref.column_name_alias?.length)
    return { sources: columns.map(() => undefined), read: fieldsRead(query, fields) };
  const items = query.select_list!;
  const isOverTopic = (it: Expression): boolean =>
    it.class === 'STAR' &&
    !it.columns &&
    !it.expr &&
    !it.rename_list?.length &&
    !(it.qualified_exclude_list as unknown[]).length &&
    (!it.relation_name || sameName(it.relation_name, aliasOf(ref))) &&
    !fields.some(({ name }) => sameName(name, it.relation_name));
  const columnOf = ({ column_names: path = [] }: Expression): string | undefined => {
    const isQualified = sameName(path[0], aliasOf(ref)) && !fields.some(({ name }) => sameName(name, path[0]));
    return path.length === (isQualified ? 2 : 1) ? path.at(-1) : undefined;
  };
  const itemOf = (name: string): Expression | undefined =>
    items.find((item) => {
      if (!isOverTopic(item)) return columnOf(item) !== undefined && sameName(item.alias || columnOf(item), name);
      const others = [...item.exclude_list!, ...item.replace_list!.map(({ key }) => key)];
      return fields.some((it) => sameName(it.name, name)) && !others.some((other) => sameName(other, name));
    });

  const copies = columns.map(({ name }) => {
    const item = itemOf(name);
    const index = item ? fields.findIndex((it) => sameName(it.name, columnOf(item) ?? name)) : -1;
    return index >= 0 && isVerbatim(fields[index]!.shape) ? { item, name, index } : undefined;
  });
  const mentioned = namesIn(query);
  const rest = items.flatMap((item) => {
    const copied = copies.flatMap((copy) => (copy?.item === item ? copy.name : []));
    if (item.class === 'STAR') return { ...item, exclude_list: [...item.exclude_list!, ...copied] };
    return copied.length > 0 && !mentioned.has(foldCase(item.alias)) ? [] : item;
  });
  return { sources: copies.map((copy) => copy?.index), read: fieldsRead({ ...query, select_list: rest }, fields) };
}

/** The topic, if the clause reads it directly, and no join merges its columns with others. */
function topicIn(ref: TableRef): TableRef | undefined {
  if (ref.type !== 'JOIN') return ref.type === 'BASE_TABLE' ? ref : undefined;
  return ref.ref_type === 'NATURAL' || ref.using_columns?.length
    ? undefined
    : (topicIn(ref.left!) ?? topicIn(ref.right!));
}
