import type { Host } from '../host.js';
import { storableName } from '../hudi/columns.js';
import { withScratchDatabase } from '../pipeline/scratch-database.js';
import { planTables, type TopicTable } from './plan.js';

/** Says, for people, how messages become the rows of some tables. It needs no broker. */
export async function explainTopicTables({ config, stop }: Host, names: readonly string[]): Promise<string[]> {
  const tables = await withScratchDatabase(config.memoryBytes, stop, (db) => planTables(db, config));
  return tables.filter(({ definition }) => names.includes(definition.name)).map(explainTable);
}

function explainTable({ definition, config, query, orderBy }: TopicTable): string {
  const renamed = query.columns.filter(({ name }) => storableName(name) !== name);
  return [
    definition.name,
    `Reads the topic ${query.topic.topic}, at first from its ${query.topic.start} offsets.`,
    ...(query.functions.length > 0 ? [`Calls ${query.functions.join(', ')}.`] : []),
    `Keeps for each (${definition.key.join(', ')}) the row with the highest ${orderBy}, then partition, then offset.`,
    ...renamed.map(({ name }) => `Stores ${name} as ${storableName(name)}.`),
    `A message that it cannot store ${config.deadLetter ? `goes to the topic ${config.deadLetter}` : 'blocks it'}.`,
  ].join('\n  ');
}
