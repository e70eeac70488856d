/** Finds the columns that a query only hands on. They are copied past DuckDB, which is several times quicker. */
import type { Column } from '../../duckdb/database.js';
import { aliasOf } from '../../sql/inputs.js';
import { foldCase, sameName } from '../../sql/names.js';
import { type Expression, expressionsOf, type QueryNode, type TableRef } from '../../sql/syntax.js';
import { isVerbatim, type StructShape } from '../types/shape.js';
import { namesIn, type Portion, portionsRead } from './portions.js';
import { readsTopic } from './rules.js';

export interface Copying {
  /** For each output column, the index of the field that it is a copy of. */
  readonly sources: readonly (number | undefined)[];
  /** What the rest of the query may read. */
  readonly read: readonly Portion[];
}

/** A SELECT on the way to the topic, and the name of what it reads the topic from. */
interface Level {
  readonly select: QueryNode;
  readonly alias: string;
}

/** No two `columns` may have one name. It errs towards finding none. */
export function findCopies(original: QueryNode, shape: StructShape, columns: readonly Column[]): Copying {
  const query = structuredClone(original);
  const { fields } = shape;
  const levels = levelsOf(query) ?? [];
  const [top, ...inner] = levels;
  const isPlain = top && levels.every(({ alias }) => !fields.some(({ name }) => sameName(name, alias)));
  if (!isPlain || !hidesNothing(query, levels)) {
    return { sources: columns.map(() => undefined), read: portionsRead(query, shape) };
  }

  const copies = columns.map(({ name }) => {
    const item = itemHandingOn(top, name);
    const index = item ? fields.findIndex((it) => sameName(it.name, columnOf(item, top) ?? name)) : -1;
    const field = fields[index];
    if (!item || !field || !isVerbatim(field.shape)) return undefined;
    const below = inner.map((level) => (mayClash(level, field.name) ? undefined : itemHandingOn(level, field.name)));
    const items = [item, ...below.filter((it) => it !== undefined)];
    return items.length === levels.length ? { items, name: field.name, index } : undefined;
  });
  const mentioned = namesIn(query);
  for (const { select } of levels) {
    select.select_list = select.select_list!.flatMap((item) => {
      const copied = copies.flatMap((copy) => (copy?.items.includes(item) ? copy.name : []));
      if (item.class === 'STAR') return { ...item, exclude_list: [...item.exclude_list!, ...copied] };
      return copied.length > 0 && !mentioned.has(foldCase(item.alias)) ? [] : item;
    });
  }
  return { sources: copies.map((copy) => copy?.index), read: portionsRead(query, shape) };
}

/** The outermost first. Undefined if names change or merge on the way. */
function levelsOf(select: QueryNode): Level[] | undefined {
  let ref: TableRef | undefined = select.from_table;
  while (ref?.type === 'JOIN' && ref.ref_type !== 'NATURAL' && !ref.using_columns?.length) {
    ref = readsTopic(ref.left) ? ref.left : ref.right;
  }
  if (!ref || ref.column_name_alias?.length) return undefined;
  const below = ref.subquery ? levelsOf(ref.subquery.node) : ref.type === 'BASE_TABLE' ? [] : undefined;
  return below && [{ select, alias: aliasOf(ref) }, ...below];
}

/** Whether the columns of the subqueries are read by name alone, or by a `*` that hands them on. */
function hidesNothing(query: QueryNode, levels: readonly Level[]): boolean {
  return levels.slice(0, -1).every((level) =>
    expressionsOf(query).every((it) => {
      if (it.class !== 'STAR') return it.column_names?.length !== 1 || !sameName(it.column_names[0], level.alias);
      return levels.some((own) => own.select.select_list!.includes(it) && isPlainStar(it, own));
    }),
  );
}

/** Whether a subquery may have another column of that name, or one that takes the name from another. */
function mayClash(level: Level, name: string): boolean {
  const { select } = level;
  const stars = select.select_list!.filter((item) => item.class === 'STAR');
  const others = select.select_list!.filter((item) => item.class !== 'STAR');
  const isUnknown = (item: Expression): boolean =>
    expressionsOf(item).some((it) => /^un(nest|list)$/i.test(it.function_name ?? '')) ||
    (!item.alias && !item.column_names);
  const namesakes = others.filter((item) => sameName(item.alias || item.column_names?.at(-1), name));
  return (
    select.from_table!.type === 'JOIN' ||
    others.some(isUnknown) ||
    stars.length + namesakes.length > 1 ||
    namesakes.some((item) => !sameName(columnOf(item, level), name))
  );
}

/** The item that gives the output column of that name, if that is a column of the input as it stands. */
function itemHandingOn(level: Level, name: string): Expression | undefined {
  const items = level.select.select_list!;
  const named = items.find((item) => item.class !== 'STAR' && sameName(item.alias || item.column_names?.at(-1), name));
  if (named) return columnOf(named, level) === undefined ? undefined : named;
  return items.find((item) => {
    if (!isPlainStar(item, level)) return false;
    return ![...item.exclude_list!, ...item.replace_list!.map(({ key }) => key)].some((it) => sameName(it, name));
  });
}

function isPlainStar(it: Expression, { alias }: Level): boolean {
  return (
    it.class === 'STAR' &&
    !it.columns &&
    !it.expr &&
    !it.rename_list?.length &&
    !(it.qualified_exclude_list as unknown[]).length &&
    (!it.relation_name || sameName(it.relation_name, alias))
  );
}

function columnOf({ column_names: path = [] }: Expression, { alias }: Level): string | undefined {
  return path.length === 1 || (path.length === 2 && sameName(path[0], alias)) ? path.at(-1) : undefined;
}
