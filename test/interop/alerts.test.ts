import { expect, test } from 'vitest';
import { always, type Case, expectAlerts, MINUTES, runPromtool } from '../support/alerts.js';
import { TestPipeline } from '../support/pipeline.js';
import { createDatabase, startPostgres } from '../support/postgres.js';
import { Watch } from '../support/watch.js';

const FAILURES = 'lakejoin_failures_total{kind="unavailable"}';
const GROWING_LAG = { lakejoin_lag_seconds: `0+60x${MINUTES}` };
const SLOW_CHECKPOINTS = { lakejoin_checkpoint_interval_seconds: always(3600), lakejoin_lag_seconds: always(7000) };
const TURNS = (first: number) => ({ lakejoin_blocked: `${first} ${1 - first} `.repeat(MINUTES / 2 + 1).trim() });

const CASES: Case[] = [
  ['an idle source and a standby', {}, {}, []],
  ['a standby whose writer is not scraped', 'gone', {}, []],
  ['a checkpoint of an hour', SLOW_CHECKPOINTS, SLOW_CHECKPOINTS, []],
  ['a short outage', { [FAILURES]: `0+0x20 8+0x19`, lakejoin_lag_seconds: '1+0x20 70 1+0x18' }, {}, []],
  ['a watermark that stands still', GROWING_LAG, GROWING_LAG, ['LakejoinStale']],
  ['a writer that hangs', 'gone', GROWING_LAG, ['LakejoinStale']],
  ['a row that blocks both in turn', TURNS(1), TURNS(0), ['LakejoinBlocked']],
  ['a long outage', { [FAILURES]: `0+2x${MINUTES}` }, {}, ['LakejoinRetrying']],
  [
    'much WAL',
    { lakejoin_slot_retained_bytes: always(2e10), lakejoin_slot_safe_bytes: always(8e10) },
    {},
    ['LakejoinRetainedWal'],
  ],
  [
    'a slot past its limit',
    { lakejoin_slot_retained_bytes: always(11e8), lakejoin_slot_safe_bytes: always(-1e8) },
    {},
    ['LakejoinSlotNearLimit'],
  ],
  ['a full disk', { lakejoin_state_disk_free_bytes: always(1000) }, {}, ['LakejoinDiskLow']],
  ['a catalog that fails', { lakejoin_catalog_failing: always(1) }, {}, ['LakejoinCatalogFailing']],
  ['no process', 'gone', 'gone', ['LakejoinDown']],
];

test('promtool accepts the metrics, and each alert fires for its own cause alone on what the service exports', async () => {
  const server = await startPostgres({ settings: { max_slot_wal_keep_size: '1GB' } });
  const pipeline = await TestPipeline.create({ database: await createDatabase(server), storage: 'minio' });
  const writer = await Watch.of(pipeline);
  pipeline.start();
  await writer.reaches('streaming');
  // A standby never calls its catalog, but exports the gauge.
  const other = await pipeline.elsewhere({ catalog: { glue: 'shop', region: 'us-east-1', endpoint: writer.url } });
  const standby = await Watch.of(other);
  other.start();
  await standby.reaches('standby');
  for (const watch of [writer, standby]) {
    await expect.poll(() => watch.metrics(), { timeout: 60_000 }).toHaveProperty('lakejoin_slot_safe_bytes');
    await runPromtool(['check', 'metrics'], await watch.text('/metrics'));
  }
  const ofStandby = await standby.metrics();
  const ofWriter = { ...(await writer.metrics()), lakejoin_catalog_failing: ofStandby.lakejoin_catalog_failing! };

  await expectAlerts('lakejoin', [ofWriter, ofStandby], CASES);
});
