import { digitsOf, MAX_DIGITS } from '../duckdb/decimals.js';
import { LakejoinError } from '../errors.js';
import type { Equality, InputColumn } from './inputs.js';
import { constant, type Expression, operandsOf } from './syntax.js';

/** What decides how a value compares. */
export interface Compared {
  readonly name: string;
  readonly equality?: Equality | undefined;
}

/** One side of a comparison. */
export interface Operand extends Compared {
  readonly expression: Expression;
}

/** Their result is one of their arguments. */
const CHOOSING_FUNCTIONS = new Set([
  ...['nullif', 'ifnull', 'greatest', 'least', 'min', 'max', 'first', 'last', 'any_value'],
  ...['lag', 'lead', 'first_value', 'last_value'],
]);
/** In Postgres they take `text`, and a `char(n)` loses its padding on the way. */
const TEXT_FUNCTIONS = new Set([
  ...['||', 'lower', 'upper', 'length', 'char_length', 'left', 'right', 'substr', 'substring', 'split_part', 'replace'],
  ...[
    'reverse',
    'repeat',
    'translate',
    'ltrim',
    'lpad',
    'rpad',
    'position',
    'strpos',
    'starts_with',
    'md5',
    'string_agg',
  ],
]);

/** The expressions whose value an expression may pass on as it is. */
export function alternativesOf(expression: Expression): Expression[] {
  const { type, function_name: name = '', case_checks: checks, else_expr: otherwise } = expression;
  if (checks) return [...checks.map((check) => check.then_expr), otherwise!];
  return type === 'OPERATOR_COALESCE' || CHOOSING_FUNCTIONS.has(name.toLowerCase()) ? operandsOf(expression) : [];
}

/** Of a value that may be any of several. */
export function commonEquality(equalities: readonly (Equality | undefined)[]): Equality | undefined {
  if (equalities.some(isPadded)) return 'char()';
  const [first] = equalities;
  if (equalities.every((equality) => equality === first)) return first;
  // Between `text` and `varchar`, Postgres takes the first.
  return equalities.find(isForeign) ?? (first === 'varchar' ? first : undefined);
}

/** The operands of a comparison, changed so that DuckDB compares them as Postgres does. */
export function alignOperands(operands: readonly Operand[]): Expression[] {
  operands.forEach(refuseForeign);
  const typed = operands.filter(({ expression }) => expression.class !== 'CONSTANT');
  const areAll = (equality: Equality): boolean => typed.length > 0 && typed.every((it) => it.equality === equality);
  // Beside `text`, Postgres compares either type as text, which still drops the padding of a `char(n)`.
  const ignoresPadding = operands.some(({ equality }) => isPadded(equality));
  return operands.map((operand) => {
    const { expression, equality } = operand;
    if (areAll('citext')) return call('lower', expression);
    // DuckDB would round the other side to a `real`.
    if (equality === 'real' && !areAll('real')) return asDouble(expression);
    const trims = ignoresPadding && (isPadded(equality) || equality === 'varchar' || !typed.includes(operand));
    return trims ? unpadded(expression) : expression;
  });
}

/** Drops the padding of each `char(n)` that an expression turns into other text. */
export function unpadOperands(parent: Expression, equalityOf: (operand: Expression) => Equality | undefined): void {
  const unpad = (operand: Expression): Expression => (isPadded(equalityOf(operand)) ? unpadded(operand) : operand);
  if (parent.class === 'CAST') parent.child = unpad(parent.child!);
  if (!TEXT_FUNCTIONS.has(parent.function_name?.toLowerCase() ?? '')) return;
  for (const argument of parent.arguments ?? []) argument.expression = unpad(argument.expression);
}

/** Refuses a comparison that we cannot rewrite, such as that of USING, unless DuckDB agrees with Postgres on it. */
export function refuseUnlessPlain(left: Compared | undefined, right: Compared | undefined): void {
  const special = [left, right].find((side) => side?.equality && side.equality !== 'varchar');
  if (!special) return;
  refuseForeign(special);
  if (special.equality !== 'citext' && special.equality !== 'char()' && left?.equality === right?.equality) return;
  throw new LakejoinError(
    'config',
    `It matches ${label(special)} by USING, by IN or as part of a row, which would not agree with Postgres on the type ${special.equality!.replace('()', '')}.`,
    'Write the comparison out with =, in ON or in EXISTS.',
  );
}

/** Unlike `=`, DuckDB's IN over a subquery rounds decimals whose digits do not fit in one type. */
export function refuseRounding(left: InputColumn | undefined, right: InputColumn | undefined): void {
  const [a, b] = [digitsOf(left?.type ?? ''), digitsOf(right?.type ?? '')];
  if (!a || !b || Math.max(a.whole, b.whole) + Math.max(a.scale, b.scale) <= MAX_DIGITS) return;
  throw new LakejoinError(
    'config',
    `It matches the columns ${left!.name} and ${right!.name} by IN or as part of a row, which would round one of ${left!.type} and ${right!.type}.`,
    'Write the comparison out with =, in EXISTS.',
  );
}

/** Postgres would put values that differ in case in one group, and show any one of them. */
export function refuseCaselessGroup(clause: string, column: Compared): void {
  if (column.equality !== 'citext' && column.equality !== 'nondeterministic') return;
  throw new LakejoinError(
    'config',
    `Its ${clause} is by ${label(column)}, in which Postgres takes different spellings for one value.`,
    `Use an expression that says what you mean, such as lower(${column.name}).`,
  );
}

function refuseForeign(side: Compared): void {
  if (!isForeign(side.equality)) return;
  const [what, example] =
    side.equality === 'opaque' ? ['type', `${side.name}::varchar`] : ['collation', `lower(${side.name})`];
  throw new LakejoinError(
    'config',
    `It compares ${label(side)}, whose ${what} has an equality that only Postgres knows.`,
    `Compare an expression that says what you mean${side.name && `, such as ${example}`}.`,
  );
}

function label({ name }: Compared): string {
  return name ? `the column ${name}` : 'an expression';
}

function isPadded(equality: Equality | undefined): boolean {
  return equality?.startsWith('char') ?? false;
}

function isForeign(equality: Equality | undefined): boolean {
  return equality === 'nondeterministic' || equality === 'opaque';
}

function unpadded(expression: Expression): Expression {
  return call('rtrim', expression, constant('STRING', ' '));
}

function asDouble(child: Expression): Expression {
  const type = { class: 'TYPE', type: 'TYPE', alias: '', type_name: 'double', qualified_name: { path: ['double'] } };
  return { class: 'CAST', type: 'OPERATOR_CAST', alias: '', child, type_expr: type };
}

function call(name: string, ...values: Expression[]): Expression {
  return {
    class: 'FUNCTION',
    type: 'FUNCTION',
    alias: '',
    function_name: name,
    qualified_name: { path: [name] },
    order_bys: { type: 'ORDER_MODIFIER', orders: [] },
    arguments: values.map((expression) => ({ name: '', expression })),
  };
}
