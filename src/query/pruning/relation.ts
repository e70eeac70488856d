/** What pruning knows about the rows of a FROM item or a subquery, and how a condition on them reaches its tables. */
import { conjunctsOf, type Expression, expressionsOf } from '../../sql/syntax.js';

/** A table or a dataset. */
export interface Source {
  readonly name: string;
  readonly columns: readonly string[];
  /** Those whose values a partition's path tells. */
  readonly partitionColumns: readonly string[];
}

/** One place where the query reads a source. */
export interface Scan {
  readonly source: Source;
  /** Leaving out a row that fails any of these does not change the result. */
  readonly filters: Filter[];
  /** Whether an outer join, of those seen so far, may put nulls in place of its rows. */
  isOptional: boolean;
}

export interface Filter {
  /** Over partition columns, by their bare names. */
  readonly condition: Expression;
  /** A row that is left out may come back as nulls, so the filter only counts if it refuses those too. */
  readonly mustRefuseNulls: boolean;
}

/** An expression over the partition columns of one scan. */
export interface Origin {
  readonly scan: Scan;
  readonly expression: Expression;
}

export interface Output {
  /** In lower case, as is `table`. */
  readonly name: string;
  readonly table?: string;
  /** Present only where a filter on this column may as well be applied to the scan. */
  readonly origin?: Origin | undefined;
  /** Neither `*` nor the bare name reaches it, as with the second copy of a USING column. */
  readonly needsTable?: boolean;
}

export interface Relation {
  readonly outputs: readonly Output[];
  /** False if it may have columns that are not listed. */
  readonly isComplete: boolean;
}

export const UNKNOWN: Relation = { outputs: [], isComplete: false };

/** Expressions whose value follows from their operands'. DuckDB itself weeds out volatile functions and aggregates. */
const ROW_WISE = ['BETWEEN', 'CASE', 'CAST', 'COMPARISON', 'CONJUNCTION', 'CONSTANT', 'FUNCTION', 'OPERATOR', 'TYPE'];

/** These parse as columns. */
const CLOCKS = ['current_date', 'current_time', 'current_timestamp', 'localtime', 'localtimestamp'];

function outputsNamed({ outputs }: Relation, path: readonly string[]): Output[] {
  const [name, table, ...rest] = path.map((part) => part.toLowerCase()).reverse();
  if (rest.length > 0) return [];
  return outputs.filter((output) => output.name === name && (table ? output.table === table : !output.needsTable));
}

export function withoutOrigins(relation: Relation, keeps: (origin: Origin) => boolean = () => false): Relation {
  const outputs = relation.outputs.map((output) =>
    output.origin && !keeps(output.origin) ? { ...output, origin: undefined } : output,
  );
  return { ...relation, outputs };
}

export function scansIn({ outputs }: Relation): Scan[] {
  return [...new Set(outputs.flatMap(({ origin }) => origin?.scan ?? []))];
}

/** Notes that rows of `relation` which fail `condition` are dropped, for those of its scans that are given. */
export function applyCondition(
  condition: Expression | null | undefined,
  relation: Relation,
  scans = scansIn(relation),
): void {
  for (const conjunct of conjunctsOf(condition)) {
    for (const scan of scans) {
      const implied = impliedFor(scan, conjunct, relation);
      if (implied) scan.filters.push({ condition: implied, mustRefuseNulls: scan.isOptional });
    }
  }
}

/** A condition on the scan alone that holds wherever the given one does. */
function impliedFor(scan: Scan, condition: Expression, relation: Relation): Expression | undefined {
  if (condition.class !== 'CONJUNCTION') {
    const origin = originOf(condition, relation);
    return origin?.scan === scan ? origin.expression : undefined;
  }
  const children = condition.children!.flatMap((child) => impliedFor(scan, child, relation) ?? []);
  // AND may lose a part, but any part of an OR could be the one that holds.
  if (condition.type !== 'CONJUNCTION_AND' && children.length < condition.children!.length) return undefined;
  return children.length > 1 ? { ...condition, alias: '', children } : children[0];
}

/** Restates an expression in the terms of one scan, if all its columns come from that scan. */
export function originOf(original: Expression, relation: Relation): Origin | undefined {
  const expression = { ...structuredClone(original), alias: '' };
  let scan: Scan | undefined;
  for (const node of expressionsOf(expression)) {
    if (node.class === 'FUNCTION' && dependsOnNames(node)) return undefined;
    if (ROW_WISE.includes(node.class)) continue;
    if (node.class !== 'COLUMN_REF') return undefined;
    const [output, rival] = outputsNamed(relation, node.column_names!);
    if (!output && relation.isComplete && CLOCKS.includes(node.column_names!.join('.').toLowerCase())) continue;
    if (!output?.origin || rival || (scan && scan !== output.origin.scan)) return undefined;
    scan = output.origin.scan;
    delete node.column_names;
    Object.assign(node, output.origin.expression, { alias: node.alias });
  }
  return scan && { scan, expression };
}

/** In `a.concat(b)` the column `a` parses as a schema, and `struct_pack(a)` names its field after the column. */
function dependsOnNames({ schema, function_name: name }: Expression): boolean {
  return (schema !== '' && schema !== 'main') || /^struct_/i.test(name!);
}
