import { alternativesOf, commonEquality } from './equality.js';
import type { Functions } from './functions.js';
import type { Equality, Input, InputColumn } from './inputs.js';
import { sameName } from './names.js';
import { type Expression, expressionsOf } from './syntax.js';

/** A value that depends on one row of one input, and on nothing else. */
export interface Term {
  readonly input: Input;
  /** Over the input's own column names, unqualified. */
  readonly expression: Expression;
  /** Equal for equal terms. */
  readonly id: string;
  readonly columns: readonly string[];
  /** An outer join may have put null in its place. */
  readonly nullable: boolean;
}

/** A column of a FROM clause or of a result. */
export interface Field {
  readonly name: string;
  readonly table?: string | undefined;
  readonly term?: Term | undefined;
  readonly equality?: Equality | undefined;
  /** USING has merged it with another, so it needs its table's name. */
  readonly isMerged?: boolean;
  /** It is a table's column outside its key. */
  readonly followsKey?: boolean;
}

export interface Fields {
  readonly fields: readonly Field[];
  /** False if there may be more, as after `columns(…)`. Then a name that we do not find may still be here. */
  readonly isComplete: boolean;
}

/** The names that an expression can see. */
export interface Scope extends Fields {
  readonly aliases?: readonly Expression[];
  readonly outer: Scope | undefined;
}

const ROW_WISE_CLASSES = new Set([
  ...['COLUMN_REF', 'CONSTANT', 'TYPE', 'CAST', 'FUNCTION'],
  ...['OPERATOR', 'CASE', 'COMPARISON', 'CONJUNCTION', 'BETWEEN'],
]);
/** Null in, null out. */
const STRICT_FUNCTIONS = new Set(['lower', 'upper', 'trim', 'ltrim', 'rtrim', 'date_trunc', '+', '-', '*']);

export function columnRef(...path: string[]): Expression {
  return { class: 'COLUMN_REF', type: 'COLUMN_REF', alias: '', column_names: path };
}

export function columnTerm(input: Input, column: string): Term {
  return termFrom(input, columnRef(column), false);
}

/** The input's column, if the term is nothing more. */
export function columnOf(term: Term | undefined): InputColumn | undefined {
  return term?.input.table.columns.find(({ name }) => name === term.expression.column_names?.[0]);
}

export function keyOf(input: Input): Term[] {
  return input.table.key.map((column) => columnTerm(input, column));
}

export function coversKey(input: Input, terms: readonly Term[]): boolean {
  return keyOf(input).every(({ id }) => terms.some((term) => term.id === id));
}

function termFrom(input: Input, expression: Expression, nullable: boolean): Term {
  const columns = expressionsOf(expression).flatMap(({ column_names: names }) => names ?? []);
  return { input, expression, id: `${input.relation} ${JSON.stringify(expression)}`, columns, nullable };
}

/** Resolves names as DuckDB does, and gives undefined wherever that is in doubt. */
export class Resolver {
  /** The results of the subqueries in expressions, once they are analysed. */
  readonly subqueries = new Map<Expression, Fields>();

  constructor(readonly functions: Functions) {}

  field({ column_names: path }: Expression, scope: Scope | undefined): Field | undefined {
    if (!scope || !path || path.length > 2) return undefined;
    const found = scope.fields.find(({ name, table, isMerged }) =>
      path.length === 1 ? sameName(name, path[0]) && !isMerged : sameName(table, path[0]) && sameName(name, path[1]),
    );
    const isStructField = path.length === 2 && scope.fields.some(({ name }) => sameName(name, path[0]));
    if (found || isStructField || !scope.isComplete) return found;
    const aliased = scope.aliases?.findLast(({ alias }) => sameName(alias, path[0]));
    if (!aliased) return this.field(columnRef(...path), scope.outer);
    if (scope.outer || path.length > 1) return undefined;
    return this.describe(aliased, { ...scope, aliases: scope.aliases!.filter((other) => other !== aliased) });
  }

  /** An expression as a column of a result. */
  describe(expression: Expression, scope: Scope): Field {
    const name = expression.alias || (expression.column_names?.at(-1) ?? '');
    return { name, term: this.term(expression, scope), equality: this.equality(expression, scope) };
  }

  equality(expression: Expression, scope: Scope): Equality | undefined {
    if (expression.subquery_type === 'SCALAR') return this.subqueries.get(expression)?.fields[0]?.equality;
    const alternatives = alternativesOf(expression).filter((it) => it.class !== 'CONSTANT');
    if (alternatives.length === 0) return this.field(expression, scope)?.equality;
    return commonEquality(alternatives.map((it) => this.equality(it, scope)));
  }

  term(expression: Expression, scope: Scope): Term | undefined {
    const parts = expressionsOf(expression);
    if (!parts.every((part) => this.#isRowWise(part))) return undefined;
    const refs = parts.filter((part) => part.class === 'COLUMN_REF');
    const terms = new Map(refs.map((ref) => [ref, this.field(ref, scope)?.term]));
    const [first] = terms.values();
    if (!first || [...terms.values()].some((term) => term?.input !== first.input)) return undefined;
    const nullable = [...terms.values()].some((term) => term!.nullable);
    // Otherwise a row that an outer join made up could give a value, which no row of the input explains.
    if (nullable && !parts.every(isStrict)) return undefined;
    const substitute = (key: string, value: unknown): unknown =>
      key === 'alias' ? '' : (terms.get(value as Expression)?.expression ?? value);
    return termFrom(first.input, JSON.parse(JSON.stringify(expression, substitute)) as Expression, nullable);
  }

  #isRowWise({ class: kind, type, function_name: name = '' }: Expression): boolean {
    if (type === 'GROUPING_FUNCTION') return false;
    const { aggregates, expanding } = this.functions;
    return ROW_WISE_CLASSES.has(kind) && !aggregates.has(name.toLowerCase()) && !expanding.has(name.toLowerCase());
  }
}

function isStrict({ class: kind, function_name: name = '' }: Expression): boolean {
  return ['COLUMN_REF', 'CONSTANT', 'TYPE', 'CAST'].includes(kind) || STRICT_FUNCTIONS.has(name.toLowerCase());
}
