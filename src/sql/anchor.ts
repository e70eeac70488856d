import { isKeptBy } from './grouping.js';
import type { Input } from './inputs.js';
import type { Block, Link } from './lineage.js';
import { columnRef, coversKey, keyOf, type Term } from './scope.js';
import type { Expression, QueryNode } from './syntax.js';

/**
 * How changes reach a SELECT's results, as a tree. At the root, `terms` are the anchor: results with one value of it
 * come only from rows with that value. Elsewhere, a changed row bears on the parent's rows whose `onto` equal its `terms`.
 */
export interface Route<Value> {
  readonly input: Input;
  readonly terms: readonly Value[];
  readonly onto: readonly Value[];
  readonly children: Route<Value>[];
}

export interface Anchor {
  readonly route: Route<Term>;
  /** The terms, as items for the select list. */
  readonly expressions: readonly Expression[];
  /** The terms are the input's key. */
  readonly isRow: boolean;
  /** Results with different anchors cannot share a key. */
  readonly isInKey: boolean;
}

/** The anchor that the most inputs can reach and that divides the results most finely, if there is any. */
export function chooseAnchor(
  node: QueryNode,
  block: Block,
  links: readonly Link[],
  keyTerms: readonly Term[],
): Anchor | undefined {
  const spellings = spellingsOf(node, block);
  const usable = [...spellings.values()]
    .map(({ term }) => term)
    .filter((term) => !term.nullable && isKeptBy(block.groupings, term));
  const isInKey = ({ id }: Term): boolean => keyTerms.some((term) => term.id === id);

  const anchors = [...new Set(usable.map(({ input }) => input))].map((input): Anchor => {
    const own = usable.filter((term) => term.input === input);
    const isRow = coversKey(input, own);
    const terms = isRow ? keyOf(input) : own.some(isInKey) ? own.filter(isInKey) : own;
    const expressions = terms.map(({ id }) => spellings.get(id)!.expression);
    return { route: routeTo(input, terms, links), expressions, isRow, isInKey: terms.every(isInKey) };
  });
  const merits = ({ route, isRow, isInKey }: Anchor): number[] => {
    const routes = flatten(route);
    const toOne = routes.slice(1).filter(({ input, terms }) => coversKey(input, terms));
    return [routes.length, Number(isRow), Number(isInKey), toOne.length, route.terms.length];
  };
  const compare = (a: number[], b: number[]): number => a.map((merit, at) => b[at]! - merit).find(Boolean) ?? 0;
  return anchors.sort((a, b) => compare(merits(a), merits(b)))[0];
}

/** A route and all below it, parents first. */
export function flatten<Value>(route: Route<Value>): Route<Value>[] {
  return [route, ...route.children.flatMap(flatten)];
}

/** The terms that the select list could give, by id. */
function spellingsOf(node: QueryNode, block: Block): Map<string, { term: Term; expression: Expression }> {
  const spellings = new Map<string, { term: Term; expression: Expression }>();
  const offer = (term: Term | undefined, expression: Expression | undefined): void => {
    if (term && expression && !spellings.has(term.id)) spellings.set(term.id, { term, expression });
  };
  for (const { term, expression } of block.groupings.flatMap(({ by }) => by)) offer(term, expression);
  for (const { term, table, name } of block.scope.fields) {
    if (name) offer(term, table ? columnRef(table, name) : columnRef(name));
  }
  for (const { term, name } of block.fields) {
    offer(
      term,
      node.select_list!.find(({ alias }) => alias && alias === name),
    );
  }
  return spellings;
}

/** Breadth first, so that each input takes its shortest way. */
function routeTo(input: Input, terms: readonly Term[], links: readonly Link[]): Route<Term> {
  const root: Route<Term> = { input, terms, onto: [], children: [] };
  const routes = new Map([[input, root]]);
  for (const parent of routes.values()) {
    const inbound = links.filter(({ to }) => to.input === parent.input);
    for (const { from } of inbound) {
      if (routes.has(from.input)) continue;
      const pairs = inbound.filter((link) => link.from.input === from.input);
      const child = {
        input: from.input,
        terms: pairs.map((it) => it.from),
        onto: pairs.map((it) => it.to),
        children: [],
      };
      parent.children.push(child);
      routes.set(from.input, child);
    }
  }
  return root;
}
