import type { Route } from './anchor.js';
import type { Input } from './inputs.js';
import type { Branch, Plan, TermSql } from './plan.js';

/** Says, for people, how a change to each source table reaches a query's result. */
export function explainPlan(name: string, { branches }: Plan): string {
  const lines = branches.flatMap((branch, index) =>
    branches.length > 1
      ? [`SELECT ${index + 1} of the UNION ALL`, ...indent(explainBranch(branch))]
      : explainBranch(branch),
  );
  return [name, ...indent(lines)].join('\n');
}

function explainBranch({ inputs, anchor, whyNoAnchor }: Branch): string[] {
  if (!anchor) return [`Recomputed in full at any change, because ${whyNoAnchor}.`];
  const ways = new Map<Input, string>([[anchor.route.input, 'its own anchor']]);
  const walk = (parent: Route<TermSql>, rest: readonly string[]): void => {
    for (const child of parent.children) {
      const hops = [`${spell(child.terms)} = ${spell(child.onto)}`, ...rest];
      ways.set(child.input, `the anchors found by ${hops.join(', then ')}`);
      walk(child, hops);
    }
  };
  walk(anchor.route, []);
  const { input, terms } = anchor.route;
  return [
    `Anchor: ${anchor.isRow ? 'each row' : 'each group of rows'} of ${label(input)}, by ${spell(terms)}`,
    ...inputs.map(
      (it) =>
        `A change to ${label(it)} recomputes ${ways.get(it) ?? 'everything, because no equality ties it to the anchor'}.`,
    ),
  ];
}

function label({ table, alias }: Input): string {
  return table.name.endsWith(alias) && table.name.split('.').at(-1) === alias ? table.name : `${table.name} (${alias})`;
}

function spell(terms: readonly TermSql[]): string {
  const spelled = terms.map((term) => term.label);
  return spelled.length === 1 ? spelled[0]! : `(${spelled.join(', ')})`;
}

function indent(lines: readonly string[]): string[] {
  return lines.map((line) => `  ${line}`);
}
