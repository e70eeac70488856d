import { identifier } from '../duckdb/quote.js';
import { Names } from '../setup/proposals.js';
import { kafkaSource } from './connectors/kafka.js';
import { postgresSource } from './connectors/postgres.js';
import { connectorOf, type Source } from './connectors/source.js';
import type { Draft } from './draft.js';
import { attempt, type Place, type Refusal, refuse } from './refusal.js';
import { convert } from './sql/casts.js';
import { expression } from './sql/expressions.js';
import { type Catalog, columnsOf, orThrow, type Query, sqlOf, translateQuery, withNames } from './sql/query.js';
import type { Column, Context, Relation, Scope } from './sql/scope.js';
import { bounded, indent, type Site, type Value } from './sql/value.js';
import type { Table, TableColumn } from './syntax/create-table.js';
import type { Job, Statement, View } from './syntax/job.js';
import { namesOf, type Node } from './syntax/tree.js';
import type { UserFunction } from './types.js';

/** Of views within views, and of computed columns. */
const MOST_DEPTH = 32;

/** The making of one query file. Views, and the sources with their casts, become the WITH at its top. */
export class Translation implements Context, Catalog {
  readonly job: Job;
  /** Each source, with where it is first read. */
  readonly sources = new Map<Table, Place>();
  readonly postgres = new Map<readonly [string, string], string[]>();
  readonly calls: { readonly what: string; readonly at: Place }[] = [];
  readonly spans: { readonly what: string; readonly at: Place }[] = [];
  readonly merged: Place[] = [];
  readonly comments: string[] = [];
  readonly #draft: Draft;
  readonly #names = new Names();
  readonly #definitions: (() => string)[] = [];
  readonly #opened = new Map<Table | View, Relation | Refusal>();
  #depth = 0;

  constructor(draft: Draft) {
    this.#draft = draft;
    this.job = draft.job;
    for (const name of draft.declaredTopics) this.#names.take(name);
  }

  query({ query, namespace, comments }: Statement): Query {
    this.comments.push(...comments);
    return translateQuery(
      query,
      { context: this, namespace, definitions: new Map(), aliases: new Map(), columns: [] },
      this,
    );
  }

  sqlOf(query: Query): string {
    const definitions = this.#definitions.map((definition) => definition());
    return `${definitions[0] ? `with ${definitions.join(',\n')}\n` : ''}${sqlOf(query)}\n`;
  }

  site(at: Place): Site {
    return { at, isUtc: this.#draft.isUtc, note: (change) => this.#draft.report.changes.add(change) };
  }

  userFunction(name: string, at: Place): UserFunction | undefined {
    const [declared, { functions, functionNames, builtinNames }] = [this.job.functions.get(name), this.#draft];
    if (!declared) return undefined;
    const wish = builtinNames.has(name.toLowerCase()) ? `${declared.name}_udf` : declared.name;
    if (!functions.has(declared)) functions.set(declared, { name: functionNames.take(wish) });
    this.calls.push({ what: declared.name, at });
    return functions.get(declared);
  }

  spansRows(what: string, at: Place): void {
    this.spans.push({ what, at });
  }

  merges(at: Place): void {
    this.merged.push(at);
  }

  subquery(node: Node, scope: Scope): { sql: string; columns: Column[] } {
    const query = translateQuery(node, scope, this);
    return { sql: sqlOf(query), columns: columnsOf(query, '') };
  }

  open(path: Node, scope: Scope): Relation {
    const [first, second] = namesOf(path);
    const defined = second === undefined && scope.definitions.get(first!);
    if (defined) return defined();
    const found = this.job.lookUp(path, scope.namespace);
    const open = (): Relation =>
      found.kind === 'table'
        ? this.#source(found, scope, path.at)
        : this.define(found.name, withNames(this.query(found), found.columns, found.at));
    if (!this.#opened.has(found))
      this.#opened.set(
        found,
        attempt(() => this.#nested(found, open)),
      );
    return orThrow(this.#opened.get(found)!);
  }

  define(wish: string, query: Query): Relation {
    return { sql: this.#define(wish, () => sqlOf(query)), columns: (alias) => columnsOf(query, alias) };
  }

  #define(wish: string, body: () => string): string {
    const name = identifier(this.#names.take(wish));
    this.#definitions.push(() => `${name} as (\n${indent(body())}\n)`);
    return name;
  }

  #nested<Result>({ name, at }: View | Table | TableColumn, work: () => Result): Result {
    if (this.#depth >= MOST_DEPTH) refuse(at, `${name} refers to itself, or is more than ${MOST_DEPTH} views deep.`);
    this.#depth++;
    try {
      return work();
    } finally {
      this.#depth--;
    }
  }

  #source(table: Table, scope: Scope, at: Place): Relation {
    const connector = connectorOf(this.#draft, table);
    if (connector === 'hudi')
      refuse(at, `Reading the Hudi table ${table.name} is not translated. A scheduled job can read a table.`);
    if (table.hasWatermark) this.site(at).note(`The WATERMARK of ${table.name} is left out: no row is too late.`);
    if (connector === 'kafka') {
      const source = kafkaSource(this.#draft, table);
      this.sources.set(table, at);
      return { sql: source.sql, columns: (alias) => this.#columns(table, source, alias, scope, () => undefined) };
    }
    // In a query of its own, a constant or a computed column is null where an outer join finds no row.
    const source = postgresSource(this.#draft, table);
    this.sources.set(table, at);
    const [alias, stored, used] = [source.path[1], [] as string[], new Map<string, Value>()];
    this.postgres.set(source.path, stored);
    const columns = this.#columns(table, source, alias, scope, (name) => stored.push(name));
    const items = (): Query[0]['items'] =>
      columns.flatMap(({ name }) => (used.has(name) ? { name, value: used.get(name)! } : []));
    return {
      sql: this.#define(table.name, () =>
        sqlOf([{ operator: '', isDistinct: false, items: items(), clauses: [`from ${source.sql}`] }]),
      ),
      columns: (outer) =>
        columns.map(({ name, read }) => ({
          name,
          read: () => ({
            sql: `${identifier(outer)}.${identifier(name)}`,
            type: used.set(name, read()).get(name)!.type,
          }),
        })),
    };
  }

  #columns(
    table: Table,
    source: Source,
    alias: string,
    { namespace }: Scope,
    onRead: (name: string) => void,
  ): Column[] {
    const read = (column: TableColumn): Value => {
      const site = this.site(column.at);
      if (column.kind === 'computed') {
        const others = columns.filter((_, index) => table.columns[index]!.kind !== 'computed');
        const scope = { context: this, namespace, definitions: new Map(), aliases: new Map(), columns: others };
        return this.#nested(column, () => expression(column.expression, scope));
      }
      if (column.kind === 'physical') {
        onRead(column.name);
        return {
          ...bounded(source.physical(column, orThrow(column.type), identifier(alias), site), column.at),
          origin: column,
        };
      }
      const value =
        source.metadata(column.key, identifier(alias), column.at) ??
        refuse(column.at, `The metadata column ${column.name} is not translated.`);
      return { ...convert(value, orThrow(column.type), site), origin: column };
    };
    const columns = table.columns.map((column) => ({ name: column.name, read: () => read(column) }));
    return columns;
  }
}
