import { identifier } from '../duckdb/quote.js';
import { storableName } from '../hudi/columns.js';
import { type CatalogColumn, type CatalogTable, displayName } from '../postgres/catalog.js';
import { columnFlaw } from '../postgres/table-rules.js';
import type { ForeignKey, Survey } from './survey.js';

/** A lake table that `init` offers. */
export interface Proposal {
  readonly name: string;
  /** Its keys in the config. */
  readonly settings: { readonly from?: string; readonly query?: string; readonly key?: string[]; precombine?: string };
  readonly notes: readonly string[];
}

const PRECOMBINE = 'operation_ts';
/** Leaves room for a number within the config's limit. */
const LONGEST_NAME = 120;

/** Hands out names that Hudi takes, and that differ in more than case. */
export class Names {
  readonly #taken = new Set(['__proto__']);

  take(wish: string): string {
    const base = storableName(wish).slice(0, LONGEST_NAME);
    let name = base;
    for (let number = 2; this.#taken.has(name.toLowerCase()); number++) name = `${base}_${number}`;
    this.#taken.add(name.toLowerCase());
    return name;
  }
}

/** The columns of one query. */
class Selection {
  readonly #names = new Names();
  readonly #items: string[] = [];

  constructor(readonly quote: (name: string) => string) {}

  /** Gives the column's name in the lake. */
  add(alias: string, column: string, wish = column): string {
    const name = this.#names.take(wish);
    this.#items.push(`${alias && `${alias}.`}${this.quote(column)}${name === column ? '' : ` as ${this.quote(name)}`}`);
    return name;
  }

  /** Gives the table's key as the lake will name it. Columns that need no other name have the first choice. */
  addTable(alias: string, { key }: CatalogTable, columns: readonly CatalogColumn[]): string[] {
    const isRenamed = ({ name }: CatalogColumn): number => Number(storableName(name) !== name);
    const ordered = columns.toSorted((a, b) => isRenamed(a) - isRenamed(b));
    const names = new Map(ordered.map(({ name }) => [name, this.add(alias, name)]));
    return key!.map((column) => names.get(column) ?? storableName(column));
  }

  /** Call it last, so that no column of the user's has to give way. */
  ordering(): { precombine?: string } {
    const precombine = this.#names.take(PRECOMBINE);
    return precombine === PRECOMBINE ? {} : { precombine };
  }

  query(from: string): string {
    return `select\n  ${this.#items.join(',\n  ')}\nfrom ${from}\n`;
  }
}

/** Writes the lake tables for a database's tables. */
export class Proposer {
  readonly #names = new Names();

  constructor(
    readonly survey: Survey,
    readonly keywords: ReadonlySet<string>,
    /** Why a column cannot be had, if it cannot. */
    readonly obstacle: (table: CatalogTable, column: CatalogColumn) => string | undefined,
  ) {}

  usable(table: CatalogTable): CatalogColumn[] {
    return table.columns.filter((column) => !this.obstacle(table, column));
  }

  /** The table as it is, through a query if some of its columns must be left out or told apart. */
  replica(table: CatalogTable): Proposal {
    const name = this.#names.take(this.#plainName(table));
    const usable = this.usable(table);
    const notes = table.columns.flatMap((column) => {
      const obstacle = this.obstacle(table, column);
      return obstacle ? [`Without the column ${column.name}, which ${obstacle}.`] : [];
    });
    const selection = new Selection(this.#quote);
    const key = selection.addTable('', table, usable);
    const stored = new Set(usable.map((column) => storableName(column.name).toLowerCase()));
    const from = this.#reference(table);
    if (stored.size < table.columns.length) {
      return { name, notes, settings: { query: selection.query(from), key, ...selection.ordering() } };
    }
    const isNamesake = name === table.name && this.survey.visible.includes(table.oid);
    return { name, notes, settings: { ...(!isNamesake && { from }), ...selection.ordering() } };
  }

  /** The table with the rows that its foreign keys point at, among `others`. A left join keeps each row once. */
  join(table: CatalogTable, others: readonly CatalogTable[]): Proposal | undefined {
    const has = (it: CatalogTable, names: readonly string[]): boolean =>
      names.every((name) => this.usable(it).some((column) => column.name === name));
    const links = this.survey.foreignKeys.flatMap((link) => {
      const parent = link.table === table.oid && others.find(({ oid }) => oid === link.parent);
      return parent && has(table, link.columns) && has(parent, link.parentColumns) ? [{ link, parent }] : [];
    });
    if (links.length === 0) return undefined;
    const aliases = new Names();
    const own = this.#quote(aliases.take(table.name));
    const selection = new Selection(this.#quote);
    const key = selection.addTable(own, table, this.usable(table));
    const joins = links.map(({ link, parent }) => {
      const role = aliases.take(roleOf(link, parent));
      const alias = this.#quote(role);
      for (const { name } of this.usable(parent)) {
        if (!link.parentColumns.includes(name))
          selection.add(alias, name, name.startsWith(`${role}_`) ? name : `${role}_${name}`);
      }
      const equalities = link.columns.map(
        (column, at) => `${alias}.${this.#quote(link.parentColumns[at]!)} = ${own}.${this.#quote(column)}`,
      );
      return `left join ${this.#aliased(parent, alias)} on ${equalities.join(' and ')}`;
    });
    const query = selection.query([this.#aliased(table, own), ...joins].join('\n'));
    return {
      name: this.#names.take(`enriched_${this.#plainName(table)}`),
      notes: [`${displayName(table)} with ${[...new Set(links.map(({ parent }) => displayName(parent)))].join(', ')}.`],
      settings: { query, key, ...selection.ordering() },
    };
  }

  readonly #quote = (name: string): string =>
    /^[a-z_][a-z0-9_]*$/.test(name) && !this.keywords.has(name) ? name : identifier(name);

  #plainName({ oid, schema, name }: CatalogTable): string {
    return this.survey.visible.includes(oid) ? name : `${schema}_${name}`;
  }

  #reference({ oid, schema, name }: CatalogTable): string {
    return (this.survey.visible.includes(oid) ? [name] : [schema, name]).map(this.#quote).join('.');
  }

  #aliased(table: CatalogTable, alias: string): string {
    const reference = this.#reference(table);
    return reference === alias ? reference : `${reference} as ${alias}`;
  }
}

/** Why `init` leaves a column out, whatever the publication. */
export function columnObstacle(table: CatalogTable, column: CatalogColumn, version: number): string | undefined {
  return column.isReadable ? columnFlaw(column, table.columns, version)?.problem : 'the role may not read';
}

/** `buyer_id` points at the buyer. */
function roleOf({ columns }: ForeignKey, parent: CatalogTable): string {
  return (columns.length === 1 && /^(.+?)(_id|_ID|Id)$/s.exec(columns[0]!)?.[1]) || parent.name;
}
