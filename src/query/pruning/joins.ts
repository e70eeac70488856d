import type { TableRef } from '../../sql/syntax.js';
import { applyCondition, type Output, type Relation, scansIn, UNKNOWN, withoutOrigins } from './relation.js';

type Side = 'left' | 'right';

interface JoinRules {
  /** The sides whose rows count for nothing unless they pass the ON condition. */
  readonly filtered: readonly Side[];
  /** The sides that nulls may stand in for. */
  readonly optional: readonly Side[];
  readonly visible: readonly Side[];
  /** The side that a USING column's bare name stands for. */
  readonly merged?: Side;
}

const BOTH = ['left', 'right'] as const;
const RULES: Readonly<Record<string, JoinRules>> = {
  INNER: { filtered: BOTH, optional: [], visible: BOTH, merged: 'left' },
  LEFT: { filtered: ['right'], optional: ['right'], visible: BOTH, merged: 'left' },
  RIGHT: { filtered: ['left'], optional: ['left'], visible: BOTH, merged: 'right' },
  FULL: { filtered: [], optional: BOTH, visible: BOTH },
  SEMI: { filtered: BOTH, optional: [], visible: ['left'], merged: 'left' },
  ANTI: { filtered: ['right'], optional: [], visible: ['left'], merged: 'left' },
};

/** In the others, such as ASOF and POSITIONAL, a row's partner depends on which other rows there are. */
const PAIRWISE_JOINS = ['REGULAR', 'CROSS', 'NATURAL'];

/** Applies a join's condition to its sides, and gives its columns. */
export function joinRelations(join: TableRef, sides: Readonly<Record<Side, Relation>>): Relation {
  const rules = RULES[join.join_type!];
  if (!rules || !PAIRWISE_JOINS.includes(join.ref_type!)) return UNKNOWN;
  const filtered = rules.filtered.flatMap((side) => scansIn(sides[side]));
  applyCondition(join.condition, concatenate([sides.left, sides.right]), filtered);

  const isNatural = join.ref_type === 'NATURAL';
  const using = join.using_columns!.map((name) => name.toLowerCase());
  const parts = rules.visible.map((side): Relation => {
    const { outputs, isComplete } = rules.optional.includes(side) ? makeOptional(sides[side]) : sides[side];
    const isSecondCopy = ({ name }: Output): boolean => side !== rules.merged && (isNatural || using.includes(name));
    return {
      outputs: outputs.map((output) => (isSecondCopy(output) ? { ...output, needsTable: true } : output)),
      isComplete: isComplete && !isNatural,
    };
  });
  if (!rules.merged) parts.push({ outputs: using.map((name) => ({ name })), isComplete: true });
  return concatenate(parts);
}

/** The join nulls a computed column outright, whatever its expression would make of nulls. */
function makeOptional(relation: Relation): Relation {
  for (const scan of scansIn(relation)) scan.isOptional = true;
  return withoutOrigins(relation, ({ expression }) => expression.class === 'COLUMN_REF');
}

function concatenate(relations: readonly Relation[]): Relation {
  return {
    outputs: relations.flatMap(({ outputs }) => outputs),
    isComplete: relations.every(({ isComplete }) => isComplete),
  };
}
