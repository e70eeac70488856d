import { LakejoinError } from '../errors.js';
import type { Field } from './scope.js';
import type { Expression } from './syntax.js';

/** One side of a comparison. */
export interface Operand {
  readonly expression: Expression;
  readonly field: Field | undefined;
}

/** The operands of a comparison, changed so that DuckDB compares `char(n)` and `citext` as Postgres does. */
export function alignOperands(operands: readonly Operand[]): Expression[] {
  for (const { field } of operands) if (field?.equality === 'nondeterministic') throw collationRefusal(field);
  const isLiteral = ({ expression }: Operand): boolean => expression.class === 'CONSTANT';
  const isPadded = ({ field }: Operand): boolean => field?.equality?.startsWith('char') ?? false;
  const isCaseless = ({ field }: Operand): boolean => field?.equality === 'citext';
  // Beside `text`, Postgres compares either type as text, which still drops the padding of a `char(n)`.
  const ignoresCase = operands.some(isCaseless) && operands.every((it) => isCaseless(it) || isLiteral(it));
  const ignoresPadding = operands.some(isPadded);
  return operands.map((operand) => {
    if (ignoresCase) return call('lower', operand.expression);
    const trims = ignoresPadding && (isPadded(operand) || isLiteral(operand) || operand.field?.equality === 'varchar');
    return trims ? call('rtrim', operand.expression, text(' ')) : operand.expression;
  });
}

/** Refuses a comparison that we cannot rewrite, such as that of USING, unless DuckDB agrees with Postgres on it. */
export function refuseUnlessPlain(left: Field | undefined, right: Field | undefined): void {
  const special = [left, right].find((field) => field?.equality && field.equality !== 'varchar');
  if (!special) return;
  if (special.equality === 'nondeterministic') throw collationRefusal(special);
  if (special.equality !== 'citext' && special.equality !== 'char()' && left?.equality === right?.equality) return;
  throw new LakejoinError(
    'config',
    `It matches the ${special.equality} column ${special.name} by USING or IN, which would not agree with Postgres.`,
    'Write the comparison out with =, in ON or in EXISTS.',
  );
}

function collationRefusal({ name }: Field): LakejoinError {
  return new LakejoinError(
    'config',
    `It compares the column ${name}, whose nondeterministic collation only Postgres knows.`,
    `Compare an expression that says what you mean, such as lower(${name}).`,
  );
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

function text(value: string): Expression {
  return { class: 'CONSTANT', type: 'VALUE_CONSTANT', alias: '', literal: { kind: 'STRING', text: value } };
}
