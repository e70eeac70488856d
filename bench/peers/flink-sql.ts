/** The Flink job, and its tuning. */
import { literal } from '../../src/duckdb/quote.js';
import { BUCKET } from '../bucket.js';
import { type Column, columnsOf } from '../columns.js';
import type { Rig } from '../rig.js';

export type Settings = Readonly<Record<string, string | number | boolean>>;

export interface SourceTable {
  readonly name: string;
  readonly key: string;
}

const DAY_MS = 86_400_000;
const OPENED_PACKAGES = `lang lang.reflect net io nio text time util util.concurrent util.concurrent.atomic
  util.concurrent.locks`.split(/\s+/);

export const JVM_OPTIONS = [
  '-XX:+UseParallelGC',
  '-XX:+ExitOnOutOfMemoryError',
  '-Duser.timezone=UTC',
  '-Djava.net.preferIPv4Stack=true',
  '-Djol.skipHotspotSAAttach=true',
  '-Djol.skipDynamicAttach=true',
  ...[...OPENED_PACKAGES.map((name) => `java.${name}`), 'sun.nio.ch'].map(
    (it) => `--add-opens=java.base/${it}=ALL-UNNAMED`,
  ),
];

export function jobSettings(folder: string, checkpointSeconds: number | undefined): Settings {
  const hosts = ['rest.address', 'rest.bind-address', 'jobmanager.rpc.address', 'jobmanager.bind-host'];
  return {
    ...Object.fromEntries([...hosts, 'taskmanager.host', 'taskmanager.bind-host'].map((key) => [key, '127.0.0.1'])),
    'rest.bind-port': 0,
    'parallelism.default': 1,
    'pipeline.object-reuse': true,
    'table.exec.sink.upsert-materialize': 'NONE',
    'state.backend': 'hashmap',
    'state.checkpoints.dir': `file://${folder}/checkpoints`,
    'restart-strategy': 'none',
    ...(checkpointSeconds && { 'execution.checkpointing.interval': `${checkpointSeconds}s` }),
    // The JVM is paused while changes are written.
    'heartbeat.timeout': DAY_MS,
    'akka.ask.timeout': `${DAY_MS}ms`,
    'execution.checkpointing.timeout': `${DAY_MS}ms`,
  };
}

/** Without a `path` in the bucket, the job discards its result. */
export async function jobSql(rig: Rig, sources: readonly SourceTable[], path: string | undefined): Promise<string> {
  const { name, query, key, partitionBy } = rig.workload.table;
  const statements: string[] = [];
  for (const source of sources) {
    const columns = await columnsOf(rig.client, `select * from ${source.name}`);
    statements.push(createTable(source.name, columns, [source.key], [], cdcOptions(rig, source.name)));
  }
  // This Hudi has no type for TIMESTAMP_LTZ. The JVM runs in UTC, so the values are the same.
  const columns = (await columnsOf(rig.client, query)).map((it) => ({ ...it, flink: it.flink.replace('_LTZ', '') }));
  const sink = path
    ? createTable(name, columns, key, partitionBy, hudiOptions(rig, path))
    : createTable(name, columns, key, [], { connector: 'blackhole' });
  return [...statements, sink, `insert into ${name} ${query}`].join(';\n');
}

function createTable(
  name: string,
  columns: readonly Column[],
  key: readonly string[],
  partitionBy: readonly string[],
  options: Settings,
): string {
  const definitions = columns.map((column) => `\`${column.name}\` ${column.flink}`);
  return `create table ${name} (${definitions.join(', ')}, primary key (${key.join()}) not enforced)
    ${partitionBy.length > 0 ? `partitioned by (${partitionBy.join()})` : ''} with (${createOptions(options)})`;
}

export function createOptions(options: Settings): string {
  return Object.entries(options)
    .map(([option, value]) => `${literal(option)} = ${literal(String(value))}`)
    .join(', ');
}

function cdcOptions({ postgres }: Rig, table: string): Settings {
  return {
    connector: 'postgres-cdc',
    hostname: '127.0.0.1',
    port: postgres.port,
    username: 'postgres',
    password: postgres.password,
    'database-name': 'postgres',
    'schema-name': 'public',
    'table-name': table,
    'decoding.plugin.name': 'pgoutput',
    'slot.name': `flink_${table}`,
    'debezium.publication.name': `flink_${table}`,
    'debezium.publication.autocreate.mode': 'disabled',
    // Sources of one name collide in JMX.
    'debezium.database.server.name': `flink_${table}`,
    'debezium.max.batch.size': 8192,
    'debezium.max.queue.size': 32768,
    'debezium.poll.interval.ms': 10,
    'debezium.snapshot.fetch.size': 50_000,
    'debezium.tombstones.on.delete': false,
  };
}

function hudiOptions({ bucket }: Rig, path: string): Settings {
  return {
    connector: 'hudi',
    path: `s3a://${BUCKET}/${path}`,
    'table.type': 'MERGE_ON_READ',
    // The bucket index leaves duplicates of rows that change partition, and without precombining rows go missing.
    'index.type': 'FLINK_STATE',
    'index.global.enabled': true,
    'write.precombine': true,
    'precombine.field': 'no_precombine',
    'payload.class': 'org.apache.hudi.common.model.OverwriteWithLatestAvroPayload',
    'write.tasks': 2,
    'write.task.max.size': 4096,
    'write.batch.size': 512,
    'compaction.schedule.enabled': false,
    'compaction.async.enabled': false,
    'clean.async.enabled': false,
    'metadata.enabled': false,
    'archive.min_commits': 100_000,
    'archive.max_commits': 100_001,
    'hoodie.embed.timeline.server': false,
    ...Object.fromEntries(Object.entries(bucket.s3aSettings).map(([key, value]) => [`hadoop.${key}`, value])),
  };
}
