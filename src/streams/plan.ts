import type { Config } from '../config/config.js';
import type { StreamConfig } from '../config/kafka-config.js';
import { Database } from '../duckdb/database.js';
import { LakejoinError } from '../errors.js';
import { type BoundQuery, bindQuery } from '../events/bind.js';
import { memoryShare } from '../host.js';
import { inScratchFolder } from '../scratch.js';

/** A stream whose query is sound. */
export interface Plan extends StreamConfig {
  readonly bound: BoundQuery;
  /** The name in Kafka of the topic that it reads. */
  readonly from: string;
}

export function withDatabase<Result>(config: Config, work: (db: Database) => Promise<Result>): Promise<Result> {
  return inScratchFolder(async (scratch) => {
    const db = await Database.open({ scratch, memoryBytes: memoryShare(config) });
    try {
      return await work(db);
    } finally {
      db.close();
    }
  });
}

export async function planStream(db: Database, config: Config, stream: StreamConfig): Promise<Plan> {
  const bound = await bindQuery(db, config, stream.query).catch((error: unknown) => {
    if (!(error instanceof LakejoinError)) throw error;
    throw new LakejoinError(error.kind, `The query of the stream ${stream.name}: ${error.message}`, error.remedy);
  });
  const from = bound.topic.topic;
  if (from === stream.into || from === stream.deadLetter) {
    const message = `The stream ${stream.name} would write the topic ${from}, which it reads, and so never end.`;
    throw new LakejoinError('config', message, 'Give its output and its dead letters topics of their own.');
  }
  return { ...stream, bound, from };
}
