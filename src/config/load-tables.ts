import { identifier } from '../duckdb/quote.js';
import type { Config, TableConfig } from './config.js';
import type { ConfigDocument, KeyPath } from './document.js';
import { entriesOf, queryOf, refuseRepeats } from './entries.js';
import type { TopicTableConfig } from './kafka-config.js';
import { deadLetterOf } from './load-kafka.js';
import { Mistake } from './mistake.js';
import type { Settings, TableSettings } from './schema.js';
import { tableName } from './values.js';

/** A table reads a topic if it has `order_by`, and Postgres if not. */
export async function tablesOf(
  document: ConfigDocument,
  settings: Settings,
): Promise<Pick<Config, 'tables' | 'topicTables'>> {
  const tables: TableConfig[] = [];
  const topicTables: TopicTableConfig[] = [];
  for (const [name, table, path] of entriesOf(document, 'tables', settings.tables, tableName)) {
    const { query, from } = await rowsOf(document, name, table);
    const { key, partition_by: partitionBy, precombine, order_by: orderBy } = table;
    if (key.length === 0 && (!from || orderBy)) {
      const mistake = new Mistake('is missing or empty', 'Name the columns that identify a row, such as [order_id].');
      throw document.error([...path, 'key'], mistake);
    }
    checkColumns(document, path, table);
    checkSource(document, path, table, settings);
    const common = { name, query, key, partitionBy, precombine };
    if (orderBy) topicTables.push({ ...common, orderBy, deadLetter: deadLetterOf(settings, table) });
    else tables.push({ ...common, ...(from && { from }), ...(table.deletes === 'keep' && { keepsDeleted: true }) });
  }
  return { tables, topicTables };
}

function checkColumns(document: ConfigDocument, path: KeyPath, table: TableSettings): void {
  for (const list of ['key', 'partition_by'] as const) {
    refuseRepeats(document, table[list], (index) => [...path, list, index]);
    if (table[list].some((column) => column.toLowerCase() === table.precombine.toLowerCase())) {
      const mistake = new Mistake(`is also in ${list}`, 'It names a column that lakejoin adds: choose an unused name.');
      throw document.error([...path, 'precombine'], mistake);
    }
  }
}

function checkSource(document: ConfigDocument, path: KeyPath, table: TableSettings, settings: Settings): void {
  const refuse = (key: keyof TableSettings, problem: string, remedy: string): never => {
    throw document.error([...path, key], new Mistake(problem, remedy));
  };
  const hasTopics = Object.keys(settings.topics).length > 0;
  if (table.order_by) {
    if (!hasTopics) refuse('order_by', 'is for a table that reads a topic', 'Remove it, or add the topic to topics.');
    if (table.deletes === 'keep') refuse('deletes', 'is for tables of Postgres', 'Remove it: a topic deletes no row.');
  } else if (table.dead_letter || (hasTopics && !settings.source.postgres)) {
    const remedy = 'To read a topic, name the column whose highest value wins. To read Postgres, give source.postgres';
    refuse('order_by', 'is missing', `${remedy} and no dead_letter.`);
  }
}

async function rowsOf(
  document: ConfigDocument,
  name: string,
  table: TableSettings,
): Promise<Pick<TableConfig, 'query' | 'from'>> {
  const path = ['tables', name];
  const given = (['query', 'file', 'from'] as const).filter((key) => table[key] !== undefined);
  if (given.length > 1) {
    const remedy = 'Give the SQL under query, its path under file, or a table to replicate under from.';
    throw document.error(path, new Mistake(`has both ${given[0]} and ${given[1]}`, remedy));
  }
  if (table.query ?? table.file) return { query: await queryOf(document, path, table) };
  const from = table.from ?? identifier(name);
  return { query: `select * from ${from}`, from };
}
