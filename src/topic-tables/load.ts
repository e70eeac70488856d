import { LakejoinError } from '../errors.js';
import type { PreparedCommit } from '../hudi/commit-draft.js';
import { tableProperties } from '../hudi/properties.js';
import { instantOf, rowsOf } from '../pipeline/lake-progress.js';
import type { Session } from '../pipeline/session.js';
import { columnsToWrite, refuseObstacles } from '../sink/evolution.js';
import { createRankIndex } from '../sink/upserts.js';
import { lossRefusal } from './audit.js';
import { nextProgress, sinkFeed } from './checkpoint.js';
import { newBookmark } from './continuity.js';
import { Feed, type FeedParts } from './feed.js';
import { type Holdings, noHoldings, readHoldings } from './holdings.js';
import { evolutionOfTopicTable, layoutOf, type TopicTable } from './plan.js';
import { bookmarkOf, type TopicProgress } from './progress.js';

/** The tables that read their topics again, from the earliest offsets. */
export interface Rereading {
  /** These drop their rows. */
  readonly rebuild: readonly string[];
  /** These keep the rows that can be read. */
  readonly resync: readonly string[];
}

/**
 * Makes the key indexes anew from the lake's files, and brings the tables' columns up to date, in one checkpoint. It is
 * the first start, a lost state, an edited config, a rebuild and a resync alike.
 */
export async function load(
  session: Session<TopicProgress>,
  parts: FeedParts,
  tables: readonly TopicTable[],
  rereading: Rereading,
): Promise<Feed[]> {
  const { db, lake, ledger, writer } = session;
  const before = writer.progress;
  const feeds: Feed[] = [];
  for (const table of tables) feeds.push(await openFeed(session, parts, table, rereading));
  await ledger.clear();
  const holdings = await readAllHoldings(session, feeds, rereading);
  for (const feed of feeds) if (rereading.rebuild.includes(feed.name)) await readWholeTopic(feed, session.ended);

  await ledger.checkpoint(async (books) => {
    const instants = Object.fromEntries(lake.tables.map(({ name, lastInstant }) => [name, lastInstant ?? '']));
    const ordering = Math.max(...holdings.map((held) => held.ordering));
    const progress = {
      ...nextProgress(before, feeds, ordering),
      layout: layoutOf(tables),
      instants: { ...before?.instants, ...instants },
    };
    const commits: PreparedCommit[] = [];
    for (const [index, feed] of feeds.entries()) {
      const { stored, groups, retired, isReplaced } = holdings[index]!;
      const table = lake.tableFor(feed.table.definition);
      const properties = isReplaced ? tableProperties(feed.table.definition, lake.owner) : table.properties;
      const commit = lake.nextCommit(books, table, columnsToWrite(table, feed.table), properties);
      books.churn.appended += await createRankIndex(db, feed.table, stored);
      books.groups.set(feed.name, groups);
      await sinkFeed(db, feed, books, commit, progress);
      const action = isReplaced || retired.length > 0 ? 'replacecommit' : 'deltacommit';
      commits.push(...(await commit.finish(progress, action, retired)));
    }
    return { commits, progress };
  });
  for (const { stored } of holdings) if (stored) await db.run(`drop table ${stored}`);
  for (const feed of feeds) await feed.clear();
  return feeds;
}

async function openFeed(
  { lake, writer }: Session<TopicProgress>,
  parts: FeedParts,
  table: TopicTable,
  { rebuild, resync }: Rereading,
): Promise<Feed> {
  const { name } = table.definition;
  const bookmark = bookmarkOf(writer.progress, name);
  if (rebuild.includes(name)) return new Feed(parts, table, await newBookmark(parts.kafka, table, 'earliest'));
  refuseObstacles(name, evolutionOfTopicTable(lake.tableFor(table.definition), table, bookmark));
  if (!resync.includes(name))
    return new Feed(parts, table, bookmark ?? (await newBookmark(parts.kafka, table, table.query.topic.start)));
  const watermark = bookmark?.watermark ?? 0;
  return new Feed(parts, table, { ...(await newBookmark(parts.kafka, table, 'earliest')), watermark });
}

async function readAllHoldings(
  { context, db, lake, writer }: Session<TopicProgress>,
  feeds: readonly Feed[],
  { rebuild, resync }: Rereading,
): Promise<Holdings[]> {
  const holdings: Holdings[] = [];
  const losses = new Map<string, string>();
  for (const [index, feed] of feeds.entries()) {
    const { name } = feed;
    const table = lake.tableFor(feed.table.definition);
    const isKept = !rebuild.includes(name);
    const held =
      isKept && table.lastInstant
        ? await readHoldings(db, table, feed, `stored_${index}`, rowsOf(writer.progress, name))
        : noHoldings(table);
    const isGone = isKept && !table.lastInstant && instantOf(writer.progress, name);
    const loss = isGone ? `The table ${name} is not in storage.` : held.loss;
    if (loss) losses.set(name, loss);
    holdings.push(held);
  }
  if ([...losses.keys()].some((name) => !resync.includes(name)))
    throw lossRefusal([...losses.values()], [...new Set([...resync, ...losses.keys()])]);
  for (const [table, loss] of losses)
    context.log.warn({ table }, `${loss} Rows that are neither readable nor still in the topic are lost.`);
  return holdings;
}

/** A rebuild replaces the table in one commit, or not at all. */
async function readWholeTopic(feed: Feed, signal: AbortSignal): Promise<void> {
  try {
    await feed.aim();
    await feed.collect({ bytes: Infinity, ms: Infinity }, signal);
  } catch (cause) {
    if (!(cause instanceof LakejoinError) || cause.kind !== 'blocked') throw cause;
    const message = `The table ${feed.name} was not rebuilt. ${cause.message}`;
    throw new LakejoinError('fatal', message, cause.remedy, { cause, summary: cause.summary });
  }
}
