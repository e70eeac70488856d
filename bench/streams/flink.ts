/** The example's Flink job without its function, and its tuning. */
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Child } from '../../src/demo/child.js';
import { launchFlink } from '../peers/flink-jvm.js';
import { createOptions, jobSettings } from '../peers/flink-sql.js';
import { COMPRESSION, EXAMPLE, type Job, type StreamRig } from './rig.js';

const CHECKPOINT_SECONDS = 5;
const HEAP_MB = 1500;
const MIB = 2 ** 20;

export async function startFlink(
  rig: StreamRig,
  job: Job,
  parallelism: number,
  heapMb = HEAP_MB,
): Promise<{ child: Child; pid: number }> {
  const example = await readFile(join(EXAMPLE, 'job.flink.sql'), 'utf8');
  const columns = /^CREATE TABLE page_change \((.*?)^\) WITH/ms.exec(example)![1];
  const shared = {
    connector: 'kafka',
    'properties.bootstrap.servers': rig.brokers.join(),
    'key.format': 'raw',
    'key.fields': 'message_key',
    'value.format': 'json',
    'value.fields-include': 'EXCEPT_KEY',
  };
  const source = {
    ...shared,
    topic: job.input.topic,
    'scan.startup.mode': 'earliest-offset',
    'properties.group.id': job.group,
    'properties.isolation.level': 'read_committed',
    'properties.max.poll.records': 2000,
    'properties.receive.buffer.bytes': MIB,
  };
  const sink = {
    ...shared,
    topic: job.output,
    'sink.delivery-guarantee': 'exactly-once',
    'sink.transactional-id-prefix': job.group,
    'properties.transaction.timeout.ms': 600_000,
    'properties.compression.type': COMPRESSION,
    'properties.batch.size': MIB / 2,
    'properties.linger.ms': 50,
    'properties.send.buffer.bytes': MIB,
  };
  const sql = [
    `create table page_change (${columns}) with (${createOptions(source)})`,
    `create table written (${columns}) with (${createOptions(sink)})`,
    "insert into written select * from page_change where meta.`domain` <> 'canary'",
  ].join(';\n');
  const folder = join(rig.folder, job.group);
  const settings = { ...jobSettings(folder, CHECKPOINT_SECONDS), 'parallelism.default': parallelism };
  return launchFlink('flink-kafka', { folder, sql, settings, heapMb });
}
