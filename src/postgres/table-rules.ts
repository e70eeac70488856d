import { identifier, identifiers } from '../duckdb/quote.js';
import { type CatalogColumn, type CatalogRelation, type CatalogTable, displayName, qualifiedName } from './catalog.js';
import { Unmet } from './errors.js';

/** From this version, stored generated columns can be published. */
export const PUBLISHES_GENERATED = 18;

/** All that keeps a table's stream from telling the whole truth, or makes its publication harm its writers. */
export function* tableProblems(table: CatalogTable, used: readonly CatalogColumn[], version: number): Generator<Unmet> {
  yield* shapeProblems(table, version);
  if (!'rp'.includes(table.kind)) return;
  yield* accessProblems(table, used);
  for (const column of used) {
    const flaw = columnFlaw(column, used, version);
    if (flaw) yield unmet(table, `has a column, ${column.name}, that ${flaw.problem}`, flaw.remedy);
  }
}

/** Those that hold whoever reads whichever columns. */
export function* shapeProblems(table: CatalogTable, version: number): Generator<Unmet> {
  if (!'rp'.includes(table.kind)) {
    yield unmet(table, 'is a view or a foreign table, which Postgres cannot replicate', 'Query the tables behind it.');
    return;
  }
  if (table.kind === 'r' && table.descendants.length > 0) {
    const remedy = 'Use declarative partitioning, or query the children with UNION ALL.';
    yield unmet(table, 'has inheritance children', remedy);
    return;
  }
  for (const relation of [table, ...table.descendants]) yield* relationProblems(table, relation);
  if ([table, ...table.descendants].some((it) => it.identity === 'f' && blocks(it, table, version))) {
    yield unmet(
      table,
      'has a virtual generated column and replica identity full',
      'Set its replica identity to default.',
    );
  }
}

/** Why no query may use a column together with `others`, if none may. */
export function columnFlaw(
  { name, generated }: CatalogColumn,
  others: readonly CatalogColumn[],
  version: number,
): { problem: string; remedy: string } | undefined {
  if (generated === 'v' || (generated && version < PUBLISHES_GENERATED)) {
    const remedy = `Compute it in the query instead. Leave it out of a * with \`* exclude (${name})\`.`;
    return { problem: 'is generated, and so not replicated', remedy };
  }
  if (others.filter((other) => other.name.toLowerCase() === name.toLowerCase()).length > 1) {
    return { problem: 'differs from another only in case', remedy: 'Rename one of them.' };
  }
  if (!/^_lj_/i.test(name)) return undefined;
  return { problem: 'starts with _lj_, which lakejoin reserves', remedy: 'Leave it out, or rename it.' };
}

/** Postgres sends a partition's changes once, as its published ancestor's. */
export function* overlaps(tables: readonly CatalogTable[]): Generator<Unmet> {
  for (const table of tables) {
    const partition = table.descendants.find(({ oid }) => tables.some((other) => other.oid === oid));
    if (!partition) continue;
    yield new Unmet(
      `The queries read both the table ${displayName(table)} and its partition ${displayName(partition)}.`,
      `Read ${displayName(table)} with a WHERE clause in place of the partition.`,
    );
  }
}

/** Whether publishing the table makes Postgres refuse its UPDATEs and DELETEs. */
export function blocksWriters(table: CatalogTable, version: number): boolean {
  return [table, ...table.descendants].some((relation) => blocks(relation, table, version));
}

function blocks({ kind, identity, key }: CatalogRelation, { columns }: CatalogTable, version: number): boolean {
  const hasVirtual = version >= PUBLISHES_GENERATED && columns.some(({ generated }) => generated === 'v');
  return kind === 'r' && (identity === 'f' ? hasVirtual : !key);
}

function* relationProblems(table: CatalogTable, relation: CatalogRelation): Generator<Unmet> {
  const subject = relation === table ? '' : `has a partition, ${displayName(relation)}, that `;
  const alter = `alter table ${qualifiedName(relation)}`;
  const { kind, isLogged, key, identity, spareIndex } = relation;
  if (kind === 'f') {
    yield unmet(table, `${subject}is a foreign table`, 'Detach it, or query the other partitions.');
    return;
  }
  if (!isLogged) {
    const remedy = `Run \`alter table ${displayName(relation)} set logged\`, which locks and rewrites it.`;
    yield unmet(table, `${subject}is unlogged`, remedy, `${alter} set logged`);
  }
  // The partitions of a table without any key will get the one that it is given.
  if (!key && (relation === table || table.key || table.spareIndex)) {
    const choice = spareIndex && (spareIndex.isPrimary ? 'default' : `using index ${identifier(spareIndex.name)}`);
    yield unmet(
      table,
      `${subject}has no primary key that can serve as its replica identity`,
      spareIndex?.isPrimary === false
        ? `Give it a primary key, or make its unique index ${spareIndex.name} the replica identity.`
        : 'Give it a primary key that is not deferrable, with replica identity default or full.',
      ...(choice ? [`${alter} replica identity ${choice}`] : []),
    );
  }
  if (key && identity !== 'f' && table.key?.some((column) => !key.includes(column))) {
    const remedy = 'Give the table and its partitions the same replica identity.';
    yield unmet(table, `${subject}has another replica identity`, remedy);
  }
}

function* accessProblems(table: CatalogTable, used: readonly CatalogColumn[]): Generator<Unmet> {
  const role = identifier(table.reader);
  if (!table.isReachable) {
    const grant = `grant usage on schema ${identifier(table.schema)} to ${role}`;
    yield unmet(table, 'is in a schema that the role may not use', 'Grant the role USAGE on that schema.', grant);
  }
  if (table.hidesRows) {
    const problem = 'has row-level security, which would hide rows';
    yield unmet(table, problem, 'Give the role BYPASSRLS.', `alter role ${role} bypassrls`);
  }
  const hidden = used.filter(({ isReadable }) => !isReadable).map(({ name }) => name);
  if (hidden.length === 0) return;
  // Someone who has granted single columns wants the others kept from us.
  const isByColumn = table.columns.some(({ isReadable }) => isReadable);
  const columns = hidden.length === 1 ? `a column, ${hidden[0]},` : `columns, ${hidden.join(', ')},`;
  yield unmet(
    table,
    isByColumn ? `has ${columns} that the role may not read` : 'is one that the role may not read',
    `Grant ${table.reader} SELECT on it.`,
    `grant select${isByColumn ? ` (${identifiers(hidden)})` : ''} on ${qualifiedName(table)} to ${role}`,
  );
}

function unmet(table: CatalogTable, problem: string, remedy: string, ...statements: string[]): Unmet {
  return new Unmet(`The table ${displayName(table)} ${problem}.`, remedy, statements);
}
