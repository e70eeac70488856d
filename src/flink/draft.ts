import { Names } from '../setup/proposals.js';
import { Options } from './connectors/options.js';
import { type Place, refuse } from './refusal.js';
import { Report } from './report.js';
import type { Table } from './syntax/create-table.js';
import type { DeclaredFunction, Job } from './syntax/job.js';
import type { Type, UserFunction } from './types.js';

export interface TopicEntry {
  readonly topic: string;
  start?: string;
  columns?: ReadonlyMap<string, Type>;
}

/** A table or a stream. */
export interface Output {
  readonly section: 'tables' | 'streams';
  readonly name: string;
  readonly settings: object;
  readonly at: Place;
  /** Its query, with every name in quotes. */
  readonly sql: string;
  readonly comments: readonly string[];
  /** The columns that it reads from each table of Postgres, by the table's name in SQL. */
  readonly postgres: ReadonlyMap<readonly [string, string], readonly string[]>;
}

/** The config, while it is being put together. Text in `shared` is as the config has it, with its variables. */
export class Draft {
  readonly report = new Report();
  readonly shared: { source?: object; storage?: object; kafka?: object; checkpoint?: string } = {};
  readonly sourceColumns = new Map<string, string>();
  readonly topics = new Map<string, TopicEntry>();
  readonly functions = new Map<DeclaredFunction, UserFunction>();
  readonly outputs: Output[] = [];
  readonly tableNames = new Names();
  readonly topicNames = new Names();
  readonly functionNames = new Names();
  readonly settings: Options;
  /** Those of the tables that are used. */
  readonly options = new Map<Table, Options>();
  isUtc = true;
  readonly #topicNames = new Map<Table, string>();
  readonly #agreed = new Map<string, string>();

  constructor(
    readonly job: Job,
    at: Place,
    /** DuckDB's. A function of the user's would hide one. */
    readonly builtinNames: ReadonlySet<string>,
  ) {
    this.settings = new Options('SET', at, job.settings);
    for (const table of this.tables) {
      if (table.options.get('connector')?.value === 'kafka')
        this.#topicNames.set(table, this.topicNames.take(table.name));
    }
  }

  get tables(): Table[] {
    return [...this.job.relations.values()].filter((it): it is Table => 'kind' in it && it.kind === 'table');
  }

  get declaredTopics(): string[] {
    return [...this.#topicNames.values()];
  }

  topicName(table: Table): string {
    return this.#topicNames.get(table)!;
  }

  optionsOf(table: Table): Options {
    if (!this.options.has(table)) this.options.set(table, new Options(table.name, table.at, table.options));
    return this.options.get(table)!;
  }

  /** A config has one of each, so all tables must give the same. */
  agree(what: string, value: unknown, table: Table): void {
    const text = JSON.stringify(value);
    if ((this.#agreed.get(what) ?? text) !== text) {
      refuse(table.at, `${table.name} has another ${what} than the tables before it, and a config has only one.`);
    }
    this.#agreed.set(what, text);
  }
}
