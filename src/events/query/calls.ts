/** Replaces the calls of users' functions by look-ups of their results, which `Bridge` answers. */
import { sameName } from '../../sql/names.js';
import { columnRef } from '../../sql/scope.js';
import {
  conjunctsOf,
  constant,
  type Expression,
  expressionsOf,
  nodesOf,
  operandsOf,
  type QueryNode,
} from '../../sql/syntax.js';
import type { Shape } from '../types/shape.js';
import { become, boolean, call, caseWhen, integer, refusal } from './nodes.js';

/** One call in the query's text. */
export interface Site {
  readonly name: string;
  /** Calls of one stage cannot depend on each other's results. */
  readonly stage: number;
}

export interface CallRewriting {
  /** By the names in the config. */
  readonly results: ReadonlyMap<string, Shape>;
  /** The SQL function that looks results up. */
  readonly lookUp: string;
  readonly row: Expression;
}

export function calledName(
  { function_name: called, class: kind }: Expression,
  names: Iterable<string>,
): string | undefined {
  return kind === 'FUNCTION' ? [...names].find((name) => sameName(name, called)) : undefined;
}

export function rewriteCalls(query: QueryNode, { results, lookUp, row }: CallRewriting): Site[] {
  const callsIn = (tree: unknown): Expression[] => expressionsOf(tree).filter((it) => calledName(it, results.keys()));
  const calls = callsIn(query);
  for (const it of expressionsOf(query)) {
    const [inner] = /^(list_|array_)?reduce$/i.test(it.function_name ?? '') ? callsIn(operandsOf(it)[1]) : [];
    if (inner) {
      const remedy = 'Give the function the whole list, or call it in list_transform().';
      throw refusal(`calls ${inner.function_name}() in the lambda of ${it.function_name}()`, remedy);
    }
  }
  const stages = new Map(calls.map((it, index) => [it, index]));
  for (const { select_list: items = [] } of nodesOf(query) as QueryNode[]) {
    const lone = independentItems(items, callsIn).flatMap(callsIn);
    for (const it of lone) stages.set(it, stages.get(lone[0]!)!);
  }
  const sites = calls.map((it) => ({ name: calledName(it, results.keys())!, stage: stages.get(it)! }));

  deferCalls(query, (tree) => callsIn(tree).length > 0);
  // Inner calls first, since the outer ones copy their operands.
  for (const [index, it] of [...calls.entries()].reverse()) {
    const { name } = sites[index]!;
    const operands = operandsOfCall(it, name);
    const types = operands.map((operand) => caseWhen(boolean(false), operand, constant('NULL_LITERAL', '')));
    const json = call(lookUp, [integer(index), row, call('json_array', operands), ...types]);
    become(it, call('from_json_strict', [json, constant('STRING', JSON.stringify(results.get(name)!.sql))], it.alias));
  }
  return sites;
}

function operandsOfCall(it: Expression, name: string): Expression[] {
  if (it.arguments!.some((argument) => argument.name) || it.distinct || it.filter || it.order_bys?.orders?.length) {
    throw refusal(`calls ${name}() with a named argument or a clause`, 'Give its arguments alone, in order.');
  }
  // `a.b.f(c)` is `f(a.b, c)`.
  const receiver = (it.qualified_name as { path: string[] }).path.slice(0, -1);
  return [...(receiver.length > 0 ? [columnRef(...receiver)] : []), ...operandsOf(it)];
}

/** The items of a select list that have one call, and use no other item. */
function independentItems(items: readonly Expression[], callsIn: (tree: unknown) => Expression[]): Expression[] {
  const usesItem = ({ column_names: path }: Expression): boolean =>
    !!path && items.some(({ alias }) => sameName(alias, path[0]));
  return items
    .flatMap((item) => item.replace_list?.map(({ value }) => value) ?? [item])
    .filter((item) => callsIn(item).length === 1 && !expressionsOf(item).some((it) => it.subquery ?? usesItem(it)));
}

/** DuckDB evaluates the parts of AND and OR in any order. In a CASE, a call waits for the parts that could spare it. */
function deferCalls(query: QueryNode, hasCall: (tree: unknown) => boolean): void {
  const callsLast = (parts: readonly Expression[]): Expression[] => [
    ...parts.filter((part) => !hasCall(part)),
    ...parts.filter(hasCall),
  ];
  const settled = new Set<Expression>();
  for (const node of nodesOf(query) as QueryNode[]) {
    if (!hasCall(node.where_clause)) continue;
    const parts = callsLast(conjunctsOf(node.where_clause));
    const guarded = parts.reduceRight((rest, part) => caseWhen(part, rest, constant('NULL_LITERAL', '')));
    // Repeated outside, the plain parts can still be join conditions.
    const children = [...structuredClone(parts.filter((part) => !hasCall(part))), guarded];
    node.where_clause =
      children.length > 1 ? { class: 'CONJUNCTION', type: 'CONJUNCTION_AND', alias: '', children } : guarded;
    settled.add(node.where_clause);
  }
  for (const it of expressionsOf(query).reverse()) {
    if (it.class !== 'CONJUNCTION' || settled.has(it) || !hasCall(it)) continue;
    const decides = (part: Expression): Expression =>
      it.type === 'CONJUNCTION_OR' ? part : { class: 'OPERATOR', type: 'OPERATOR_NOT', alias: '', children: [part] };
    const verdict = boolean(it.type === 'CONJUNCTION_OR');
    const guarded = callsLast(it.children!)
      .slice(0, -1)
      .reduceRight((rest, part) => caseWhen(decides(part), verdict, rest), { ...it, alias: '' });
    become(it, { ...guarded, alias: it.alias });
  }
}
