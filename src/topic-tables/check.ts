import { readHead } from '../commit/head.js';
import { Cluster } from '../kafka/cluster.js';
import { describeTopic } from '../kafka/topics.js';
import { instantOf } from '../pipeline/lake-progress.js';
import { openTable } from '../pipeline/open-table.js';
import { withScratchDatabase } from '../pipeline/scratch-database.js';
import { checkLake } from '../setup/check-storage.js';
import type { Findings } from '../setup/findings.js';
import { refuseObstacles } from '../sink/evolution.js';
import { lossRefusal } from './audit.js';
import type { TopicContext } from './context.js';
import { readBacklog } from './continuity.js';
import { distance } from './lag.js';
import { evolutionOfTopicTable, planTable, type TopicTable } from './plan.js';
import { type Bookmark, bookmarkOf, type TopicProgress } from './progress.js';

/** Finds what would stop or block a table, short of reading its messages and its data files. It changes nothing. */
export async function checkTopicTables(context: TopicContext, findings: Findings): Promise<void> {
  const { config, stop } = context;
  await checkLake(context, findings);
  const kafka = new Cluster(config.kafka!, stop);
  const notes: string[] = [];
  await withScratchDatabase(config.memoryBytes, stop, async (db) => {
    for (const settings of config.topicTables) {
      const table = await findings.attempt('queries', () => planTable(db, config, settings));
      if (!table) continue;
      const stored = await findings.attempt('lake', () => checkStored(context, table));
      const reading = await findings.attempt('kafka', () => checkTopics(kafka, table, stored?.bookmark));
      if (stored && reading) notes.push(`The table ${settings.name} ${[reading, ...stored.changes].join(', and ')}.`);
    }
  }).finally(() => kafka.close());
  for (const note of notes) findings.pass('queries', note);
}

async function checkStored(
  { store, origin }: TopicContext,
  table: TopicTable,
): Promise<{ bookmark: Bookmark | undefined; changes: string[] }> {
  const { name } = table.definition;
  const { progress = null, pending } = (await readHead<TopicProgress>(store, origin.name))?.head ?? {};
  const bookmark = bookmarkOf(progress, name);
  const stored = await openTable(store, name);
  if (!stored && !pending && instantOf(progress, name))
    throw lossRefusal([`The table ${name} is not in storage.`], [name]);
  if (!stored) return { bookmark, changes: [] };
  const evolution = evolutionOfTopicTable(stored, table, bookmark);
  refuseObstacles(name, evolution);
  const changes = [
    ...evolution.added.map((column) => `gains the column ${column}`),
    ...evolution.widened.map((column) => `is written again with a wider column ${column}`),
  ];
  return { bookmark, changes };
}

async function checkTopics(kafka: Cluster, table: TopicTable, bookmark: Bookmark | undefined): Promise<string> {
  const { topic, start } = table.query.topic;
  if (table.config.deadLetter) await describeTopic(kafka, table.config.deadLetter);
  if (!bookmark) return describeTopic(kafka, topic).then(() => `will read ${topic} from its ${start} offsets`);
  const { from, until } = await readBacklog(kafka, table, bookmark);
  return `will resume ${topic} with a lag of ${distance(from, until)}`;
}
