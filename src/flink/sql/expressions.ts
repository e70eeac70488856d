import { identifier, literal } from '../../duckdb/quote.js';
import { all, each, refuse } from '../refusal.js';
import { nameOf, syntaxError, type Token } from '../syntax/tokens.js';
import { child, find, has, namesOf, type Node } from '../syntax/tree.js';
import { BOOLEAN, isNested, isNumber, typeName, typeOf } from '../types.js';
import { AGGREGATES, BUILTINS } from './builtins.js';
import { Call } from './call.js';
import { convert, convertLeaf, requireKnown, settled, unify } from './casts.js';
import { constantOf, number } from './constants.js';
import { arithmetic, comparable } from './operators.js';
import { resolve, type Scope } from './scope.js';
import { concatenation } from './text-functions.js';
import { bounded, fieldOf, indent, loose, operand, type Site, text, type Value } from './value.js';

const CLOCKS =
  `PROCTIME NOW CURRENT_TIMESTAMP LOCALTIMESTAMP CURRENT_DATE CURRENT_TIME LOCALTIME CURRENT_ROW_TIMESTAMP`.split(' ');
/** The argument of a function that is a word, such as DAY. */
const WORDS = new Map(Object.entries({ EXTRACT: 0, TIMESTAMPADD: 0, TIMESTAMPDIFF: 0, FLOOR: 1, CEIL: 1 }));
const SIDES = ['BOTH', 'LEADING', 'TRAILING'];
const COMPARISONS = ['=', '<>', '!=', '<', '<=', '>', '>='];

/** Translates any of the grammar's rules for expressions. */
export function expression(node: Node, scope: Scope): Value {
  const inner = unwrapped(node);
  return bounded(translate(inner, scope, scope.context.site(inner.at)), inner.at);
}

export function condition(node: Node, scope: Scope): Value {
  const value = settled(expression(node, scope), BOOLEAN);
  if (value.type.kind === 'boolean' || value.type.kind === 'null') return value;
  refuse(node.at, `A condition must be a BOOLEAN, and this is ${typeName(value.type)}.`);
}

/** The column's own name, if the expression is just a column or a field. */
export function naturalName(node: Node): string | undefined {
  const inner = unwrapped(node);
  return isPath(inner) ? namesOf(inner).at(-1) : undefined;
}

/** Skips the rules that only choose another, and the operator that `adaptQuery` puts before an item. */
function unwrapped(node: Node): Node {
  const isEmpty = node.own.every((token) => token.kind === 'sign' && token.text === '');
  return isEmpty && node.children.length === 1 && !isPath(node) && node.rule !== 'Constant'
    ? unwrapped(node.children[0]!)
    : node;
}

function isPath({ rule, at }: Node): boolean {
  return ['ColumnName', 'ColumnNamePath', 'Uid'].includes(rule) && (at.kind === 'word' || at.kind === 'quoted');
}

function translate(node: Node, scope: Scope, site: Site): Value {
  const [first, second] = node.children as [Node, Node];
  const operands = (): Value[] =>
    each(
      node.children.filter((it) => it.rule !== 'ComparisonOperator'),
      (it) => expression(it, scope),
    );
  if (isPath(node)) return column(node, scope, site);
  switch (node.rule) {
    case 'ParenthesizedExpression':
      return expression(first, scope);
    case 'LogicalNot':
      return loose(`not ${operand(condition(first, scope))}`, BOOLEAN);
    case 'LogicalBinary': {
      const sides = each(node.children, (it) =>
        it === first && it.own[0]?.word === node.own[0]!.word ? condition(it, scope).sql : logicalOperand(it, scope),
      );
      return loose(sides.join(` ${node.own[0]!.word.toLowerCase()} `), BOOLEAN);
    }
    case 'Exists':
      return { sql: `exists (\n${indent(scope.context.subquery(first, scope).sql)}\n)`, type: BOOLEAN };
    case 'SubqueryExpression':
      return scalar(first, scope);
    case 'Predicated':
      return predicate(first, child(second, 'LikePredicate') ?? second, scope, site);
    case 'Comparison': {
      const sign = second.tokens.map(({ word }) => word).join('');
      if (!COMPARISONS.includes(sign)) refuse(node.at, `The operator ${sign} is not translated.`);
      return loose(comparable(operands(), site).map(operand).join(` ${sign} `), BOOLEAN);
    }
    case 'ArithmeticBinary': {
      const [sign, values] = [node.own[0]!.word, operands()];
      if (sign === '||') return concatenation(new Call(sign, values, site));
      return '+-*/%'.includes(sign) ? arithmetic(sign, values[0]!, values[1]!, site) : syntaxError(node.own[0]!);
    }
    case 'ArithmeticUnary':
      return signed(node.own[0]!, requireKnown(expression(first, scope), site));
    case 'Cast':
      return cast(node, scope, site);
    case 'SearchedCase':
    case 'SimpleCase':
      return choice(node, scope, site);
    case 'Subscript':
      return has(node, '.') ? field(expression(first, scope), nameOf(second.at), site) : subscript(operands(), site);
    case 'FunctionCallExpression':
      return has(node, '(') || has(node, '[') ? call(node, scope, site) : constantOf(node.tokens);
    case 'Constant':
    case 'FunctionNameAndParams':
    case 'TimeIntervalExpression':
      return constantOf(node.tokens);
    default:
      return node.tokens.length === 1 ? constantOf(node.tokens) : syntaxError(node.at);
  }
}

/** A comparison binds more tightly than AND and OR in both dialects. */
function logicalOperand(node: Node, scope: Scope): string {
  const value = condition(node, scope);
  return node.rule === 'Predicated' && unwrapped(node).rule !== 'ParenthesizedExpression' ? value.sql : operand(value);
}

function column(node: Node, scope: Scope, site: Site): Value {
  if (node.tokens.length === 1 && CLOCKS.includes(node.at.word)) refuseClock(node.at);
  const [found, fields] = resolve(scope, namesOf(node), node.at);
  return fields.reduce((row, name) => field(row, name, site), found.read());
}

function refuseClock(at: Token): never {
  refuse(
    at,
    `${at.text.toUpperCase()} is not translated: a result must not depend on when it is computed.`,
    'processing',
  );
}

function field(given: Value, name: string, site: Site): Value {
  const row = requireKnown(given, site);
  const index = row.type.kind === 'row' ? row.type.fields.findIndex((it) => it.name === name) : -1;
  return index < 0 ? refuse(site.at, `There is no field ${name}.`) : fieldOf(row, index);
}

function subscript(values: readonly Value[], site: Site): Value {
  const call = new Call('A subscript', values, site);
  const holder = call.take(0, ({ kind }) => kind === 'array' || kind === 'map');
  const { type } = holder;
  if (type.kind === 'map') {
    return {
      sql: `${operand(holder)}[${call.take(1, ({ kind }) => kind === type.key.kind, type.key).sql}]`,
      type: type.item,
    };
  }
  // DuckDB counts a negative index from the end.
  const index = call.integer(1);
  const sql = `${operand(holder)}[${Number(index.constant) > 0 ? index.sql : `greatest(${index.sql}, 0)`}]`;
  return { sql, type: type.kind === 'array' ? type.item : type };
}

function signed(sign: Token, value: Value): Value {
  if (sign.word === '~' || !isNumber(value.type))
    refuse(sign, `${sign.word} before ${typeName(value.type)} is not translated.`);
  if (sign.word === '+') return value;
  return value.constant && !value.isLoose
    ? number(`-${value.constant}`, sign)
    : loose(`-${operand(value)}`, value.type);
}

function cast(node: Node, scope: Scope, site: Site): Value {
  const [given, type] = all(
    () => expression(node.children[0]!, scope),
    () => typeOf(node.children[1]!),
  );
  const value = settled(given, type);
  if (node.at.word === 'CAST' || value.type.kind === 'null') return convert(value, type, site);
  if (isNested(type) || isNested(value.type))
    refuse(node.at, 'TRY_CAST of a ROW, an ARRAY or a MAP is not translated.');
  return convertLeaf(value, type, site, 'try_cast');
}

function choice(node: Node, scope: Scope, site: Site): Value {
  const clauses = node.children.filter((it) => it.rule === 'WhenClause');
  const test = (when: Node): string => {
    if (node.rule === 'SearchedCase') return condition(when, scope).sql;
    return comparable(
      each([node.children[0]!, when], (it) => expression(it, scope)),
      site,
    )
      .map(operand)
      .join(' = ');
  };
  const outcomes = [...clauses.map((it) => it.children[1]!), ...(has(node, 'ELSE') ? [node.children.at(-1)!] : [])];
  const [tests, results] = all(
    () => each(clauses, (it) => test(it.children[0]!)),
    () =>
      unify(
        each(outcomes, (it) => expression(it, scope)),
        site,
      ),
  );
  const lines = results.map(({ sql }, index) => (tests[index] ? `when ${tests[index]} then ${sql}` : `else ${sql}`));
  return {
    sql: `case${lines.length > 2 ? `\n${indent(lines.join('\n'))}\n` : ` ${lines.join(' ')} `}end`,
    type: results[0]!.type,
  };
}

function scalar(node: Node, scope: Scope): Value {
  const { sql, columns } = scope.context.subquery(node, scope);
  if (columns.length !== 1) refuse(node.at, 'A subquery of several columns is not translated here.');
  return { sql: `(\n${indent(sql)}\n)`, type: columns[0]!.read().type };
}

function predicate(left: Node, node: Node, scope: Scope, site: Site): Value {
  const words = node.own.filter(({ kind }) => kind === 'word').map(({ word }) => word);
  const [not, kind] = [words.includes('NOT') ? 'not ' : '', words.filter((word) => word !== 'NOT').join(' ')];
  // The grammar and Flink disagree on which of the two comes first.
  if (left.rule === 'Comparison' && !kind.startsWith('IS'))
    refuse(node.at, `Put brackets around the operand of ${kind}.`);
  const values = each([left, ...node.children], (it) =>
    it.rule === 'QueryStatement' ? scalar(it, scope) : expression(it, scope),
  );
  if (/^IS (NULL|TRUE|FALSE|UNKNOWN)$/.test(kind)) {
    const value = kind === 'IS NULL' ? values[0]! : settled(values[0]!, BOOLEAN);
    return loose(`${operand(value)} is ${not}${kind === 'IS UNKNOWN' ? 'null' : words.at(-1)!.toLowerCase()}`, BOOLEAN);
  }
  if (kind === 'LIKE' || kind === 'LIKE ESCAPE') {
    const like = new Call('LIKE', values, site);
    if (!values[2] && like.text(1).constant?.includes('\\'))
      like.refuse("with a backslash and no ESCAPE, which Flink's versions read differently,");
    const escape = values[2] ? ` escape ${literal(like.constantText(2))}` : '';
    return loose(`${operand(like.text(0))} ${not}like ${operand(like.text(1))}${escape}`, BOOLEAN);
  }
  const compared = comparable(values, site);
  const [value, a, b] = compared.map(operand);
  if (kind === 'IS DISTINCT FROM') return loose(`${value} is ${not}distinct from ${a}`, BOOLEAN);
  if (kind === 'BETWEEN AND' || kind === 'BETWEEN ASYMMETRIC AND')
    return loose(`${value} ${not}between ${a} and ${b}`, BOOLEAN);
  if (kind !== 'IN') refuse(node.at, `${kind.replace(' AND', '')} is not translated.`);
  const isQuery = child(node, 'QueryStatement') !== undefined;
  if (isQuery && compared[1]!.sql !== values[1]!.sql)
    refuse(node.at, 'IN with a subquery of another type is not translated.');
  return loose(
    `${value} ${not}in ${
      isQuery
        ? a
        : `(${compared
            .slice(1)
            .map(({ sql }) => sql)
            .join(', ')})`
    }`,
    BOOLEAN,
  );
}

function call(node: Node, scope: Scope, site: Site): Value {
  const spelled = namesOf(node.children[0]!).at(-1)!;
  const name = spelled.toUpperCase();
  const nodes = node.children.filter((it) => it.rule === 'FunctionParam');
  const quantifier =
    find(child(node, 'SetQuantifier') && node, 'SetQuantifier')[0]?.at.word === 'DISTINCT' ? 'distinct ' : '';
  const isBuiltin = (BUILTINS.has(name) || AGGREGATES.has(name)) && !scope.context.job.functions.get(name)?.isSystem;
  const own = isBuiltin ? undefined : scope.context.userFunction(name, node.at);
  if (quantifier && !AGGREGATES.has(name)) refuse(node.at, `${spelled} with DISTINCT is not translated.`);
  if (own) {
    const args = each(nodes, (it) => expression(it, scope).sql);
    return settled({ sql: `${identifier(own.name)}(${args.join(', ')})`, type: { kind: 'result', of: own } });
  }
  if (CLOCKS.includes(name)) refuseClock(node.at);
  const [least, most, build] = BUILTINS.get(name) ?? [1, 1];
  const argument = (it: Node, index: number): Value => {
    const isWord = WORDS.get(name) === index || (name === 'TRIM' && index === 0 && SIDES.includes(it.at.word));
    if (isWord && it.tokens.length === 1 && it.at.kind === 'word') return text(it.at.word);
    return name === 'COUNT' && it.tokens.length === 1 && it.at.word === '*'
      ? { sql: '*', type: BOOLEAN }
      : expression(it, scope);
  };
  if (!isBuiltin) refuse(node.at, `The function ${spelled} is not translated.`);
  const values = each(nodes, argument);
  if (name === 'TRIM' && !SIDES.includes(nodes[0]?.at.word ?? '')) values.unshift(text('BOTH'));
  if (values.length < least || values.length > most)
    refuse(node.at, `${name} with ${nodes.length} arguments is not translated.`);
  if (build) return build(new Call(name, values, site));
  scope.context.spansRows(name, node.at);
  return AGGREGATES.get(name)!(new Call(name, values, site), quantifier);
}
