/** The grammar takes a table's elements and clauses in one order only, and not all of them, so each is parsed alone. */
import { attempt, each, type Refusal, refuse } from '../refusal.js';
import { refuseTwins, type Type, typeOf } from '../types.js';
import { adaptQuery, adaptType, asName } from './adapt.js';
import { nameOf, split, startsWith, syntaxError, type Token } from './tokens.js';
import { child, find, has, namesOf, type Node, parse } from './tree.js';

export interface Option {
  readonly value: string;
  readonly at: Token;
}

/** A type that cannot be translated matters only if the column is used. */
export type TableColumn = { readonly name: string; readonly at: Token } & (
  | { readonly kind: 'physical'; readonly type: Type | Refusal }
  | { readonly kind: 'metadata'; readonly type: Type | Refusal; readonly key: string; readonly isVirtual: boolean }
  | { readonly kind: 'computed'; readonly expression: Node }
);

export interface Table {
  readonly kind: 'table';
  readonly name: string;
  readonly at: Token;
  columns: TableColumn[];
  key: string[];
  partitionBy: string[];
  options: Map<string, Option>;
  hasWatermark: boolean;
}

const CLAUSES = ['COMMENT', 'PARTITIONED', 'DISTRIBUTED', 'WITH', 'LIKE', 'AS'];

/** `tokens` are those after the table's name. */
export function readTable(name: string, at: Token, tokens: Token[], lookUp: (path: Node) => Table): Table {
  const table: Table = {
    kind: 'table',
    name,
    at,
    columns: [],
    key: [],
    partitionBy: [],
    options: new Map(),
    hasWatermark: false,
  };
  const clauses = split(tokens, (token) => CLAUSES.includes(token.word));
  const query = clauses.find(([first]) => first!.word === 'AS');
  if (query) refuse(query[0]!, 'CREATE TABLE AS is not translated. Declare the columns, and use INSERT INTO.');
  each(clauses, (clause) => {
    const { word } = clause[0]!;
    if (word === '(' && clause.at(-1)!.word === ')') readElements(table, clause.slice(1, -1));
    else if (word === 'PARTITIONED') table.partitionBy = listOf('partitionDefinition', 'TransformList', clause);
    else if (word === 'WITH') table.options = optionsOf(parse('withOption', clause));
    else if (word === 'LIKE') {
      const like = parse('likeDefinition', clause);
      inherit(table, lookUp(child(like, 'TablePath')!), find(like, 'LikeOption'));
    } else if (word === 'DISTRIBUTED') refuse(clause[0]!, 'DISTRIBUTED BY is not translated.');
    else if (word !== 'COMMENT' || clause.length !== 2) syntaxError(clause[0]!);
  });
  if (table.columns.length === 0) refuse(at, `The table ${name} has no columns.`);
  refuseTwins(at, table.columns);
  return table;
}

function listOf(rule: string, list: string, tokens: readonly Token[]): string[] {
  const open = tokens.findIndex(({ word }) => word === '(');
  const close = tokens.findIndex(({ word }) => word === ')');
  const adapted = tokens.map((token, index) => (index > open && index < close ? asName(token) : token));
  return namesOf(child(parse(rule, adapted), list)!);
}

function readElements(table: Table, tokens: readonly Token[]): void {
  const elements = split(tokens, ({ word }) => word === ',');
  each(elements, (piece, index) => {
    const element = index === 0 ? piece : piece.slice(1);
    if (element.length < 2) syntaxError(piece[0]!);
    if (startsWith(element, 'WATERMARK FOR')) table.hasWatermark = true;
    else if (startsWith(element, 'PRIMARY KEY') || startsWith(element, 'CONSTRAINT')) {
      table.key = listOf('tableConstraint', 'ColumnNameList', element);
    } else table.columns.push(columnOf(table, element));
  });
}

function columnOf(table: Table, [at, ...rest]: readonly Token[]): TableColumn {
  const named = { name: nameOf(at!), at: at! };
  if (rest[0]!.word === 'AS') {
    const tokens = rest.slice(1, rest.at(-2)?.word === 'COMMENT' ? -2 : undefined);
    return { ...named, kind: 'computed', expression: parse('expression', adaptQuery(tokens), at) };
  }
  const isMetadata = split(rest, ({ word }) => word === 'METADATA').length > 1;
  const node = parse(`${isMetadata ? 'metadata' : 'physical'}ColumnDefinition`, [asName(at!), ...adaptType(rest)]);
  if (child(node, 'ColumnNameCreate')!.tokens.length > 1) syntaxError(rest[0]!);
  const type = attempt(() => typeOf(child(node, 'ColumnType')!));
  if (child(node, 'ColumnConstraint')) table.key = [named.name];
  if (!isMetadata) return { ...named, kind: 'physical', type };
  const key = child(node, 'MetadataKey')?.at.text ?? named.name;
  return { ...named, kind: 'metadata', type, key, isVirtual: has(node, 'VIRTUAL') };
}

function optionsOf(node: Node): Map<string, Option> {
  return new Map(
    find(node, 'TableProperty').map(({ tokens: [key, sign, value] }) => {
      if (key!.kind !== 'string' || sign?.word !== '=' || value?.kind !== 'string') syntaxError(key!);
      return [key!.text, { value: value.text, at: key! }];
    }),
  );
}

function inherit(table: Table, parent: Table, choices: readonly Node[]): void {
  const includes = (part: string): boolean => {
    const choice = choices.findLast((it) => has(it, part)) ?? choices.findLast((it) => has(it, 'ALL'));
    return !choice || !has(choice, 'EXCLUDING');
  };
  const parts = { computed: 'GENERATED', metadata: 'METADATA' };
  const inherited = parent.columns.filter(({ kind }) => kind === 'physical' || includes(parts[kind]));
  const own = new Map(table.columns.map((column) => [column.name, column]));
  const merged = inherited.map((column) => (column.kind !== 'physical' && own.get(column.name)) || column);
  table.columns = [...merged, ...table.columns.filter((column) => !merged.includes(column))];
  if (includes('CONSTRAINTS') && table.key.length === 0) table.key = parent.key;
  if (includes('PARTITIONS') && table.partitionBy.length === 0) table.partitionBy = parent.partitionBy;
  if (includes('OPTIONS')) table.options = new Map([...parent.options, ...table.options]);
  if (includes('WATERMARKS')) table.hasWatermark ||= parent.hasWatermark;
}
