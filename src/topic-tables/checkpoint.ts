import { randomUUID } from 'node:crypto';
import type { Database } from '../duckdb/database.js';
import type { PreparedCommit } from '../hudi/commit-draft.js';
import type { NextCommit } from '../pipeline/lake.js';
import type { Books } from '../pipeline/ledger.js';
import type { Session } from '../pipeline/session.js';
import { sinkUpserts } from '../sink/upserts.js';
import type { Feed } from './feed.js';
import { type Bookmark, PROGRESS_FORMAT, type TopicProgress, withBookmarks } from './progress.js';

const NO_PROGRESS: TopicProgress = {
  format: PROGRESS_FORMAT,
  checkpoint: '',
  watermark: 0,
  ordering: 0,
  layout: '',
  instants: {},
  tables: {},
};

/** Commits the rows that wait in the feeds, together with their bookmarks. */
export async function commitFeeds(
  { db, lake, ledger, writer }: Session<TopicProgress>,
  feeds: readonly Feed[],
): Promise<readonly PreparedCommit[]> {
  const commits: PreparedCommit[] = [];
  if (feeds.some(({ hasRows }) => hasRows)) {
    const progress = nextProgress(writer.progress, feeds);
    await ledger.checkpoint(async (books) => {
      for (const feed of feeds) {
        const commit = lake.nextCommit(books, lake.tableFor(feed.table.definition));
        await sinkFeed(db, feed, books, commit, progress);
        commits.push(...(await commit.finish(progress)));
      }
      return { commits, progress };
    });
  } else {
    writer.advance(withBookmarks(writer.progress!, bookmarksOf(feeds)));
  }
  for (const feed of feeds) await feed.clear();
  return commits;
}

/** Some readers prefer the higher ordering value to the later row, so it must exceed all that the lake has. */
export function nextProgress(before: TopicProgress | null, feeds: readonly Feed[], stored = 0): TopicProgress {
  const ordering = Math.max(Date.now() * 1000, (before?.ordering ?? 0) + 1, stored + 1);
  return withBookmarks({ ...(before ?? NO_PROGRESS), checkpoint: randomUUID(), ordering }, bookmarksOf(feeds));
}

export async function sinkFeed(
  db: Database,
  feed: Feed,
  { groups, churn }: Books,
  { draft }: NextCommit<TopicProgress>,
  { ordering }: TopicProgress,
): Promise<void> {
  if (!feed.hasRows) return;
  const options = { groups: groups.get(feed.name)!, minOrdering: ordering, churn, draft };
  groups.set(feed.name, await sinkUpserts(db, feed.table, await feed.waitingRows(), options));
}

function bookmarksOf(feeds: readonly Feed[]): Map<string, Bookmark> {
  return new Map(feeds.map(({ name, bookmark }) => [name, bookmark]));
}
