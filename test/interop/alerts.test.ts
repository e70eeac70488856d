import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { promtool } from '../support/engines/install.js';
import { TestPipeline } from '../support/pipeline.js';
import { createDatabase, startPostgres } from '../support/postgres.js';
import { Watch } from '../support/watch.js';

const RULES = resolve('deploy/alerts.yaml');
const MINUTES = 40;

/** Series in promtool's notation, which replace what a process really exported. */
type Changes = Record<string, string>;
type Case = [name: string, writer: Changes | 'gone', standby: Changes | 'gone', firing: string[]];

const always = (value: number) => `${value}+0x${MINUTES}`;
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

function seriesOf(instance: string, exported: Record<string, number>, changes: Changes | 'gone') {
  // The disk of the machine that runs the tests may be as full as it likes.
  const healthy = { ...exported, lakejoin_state_disk_free_bytes: exported.lakejoin_state_disk_size_bytes! / 2 };
  return Object.entries(healthy).map(([series, value]) => {
    const [name, labels] = series.split(/[{}]/);
    return {
      series: `${name}{job="lakejoin",instance="${instance}",pipeline="shop",${labels ?? ''}}`,
      values: changes === 'gone' ? `${value}+0x5 stale` : (changes[series] ?? always(value)),
    };
  });
}

test('promtool accepts the metrics, and each alert fires for its own cause alone on what the service exports', async () => {
  const program = await promtool();
  const check = (args: string[], input?: string) => {
    const { status, stdout, stderr } = spawnSync(program, args, { input, encoding: 'utf8' });
    expect(status, stdout + stderr).toBe(0);
  };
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
    check(['check', 'metrics'], await watch.text('/metrics'));
  }
  const ofStandby = await standby.metrics();
  const ofWriter = { ...(await writer.metrics()), lakejoin_catalog_failing: ofStandby.lakejoin_catalog_failing! };

  const rules: { alert: string; expr: string }[] = parse(readFileSync(RULES, 'utf8')).groups[0].rules;
  const exported = [...new Set(Object.keys(ofWriter).map((series) => series.split('{')[0]!))];
  expect(exported).toEqual(expect.arrayContaining(rules.flatMap(({ expr }) => expr.match(/lakejoin_\w+/g)!)));
  expect(new Set(CASES.flatMap(([, , , firing]) => firing))).toEqual(new Set(rules.map(({ alert }) => alert)));
  const manual = readFileSync('docs/monitoring.md', 'utf8');
  for (const name of [...exported, ...rules.map(({ alert }) => alert)]) expect(manual).toContain(`\`${name}\``);

  const tests = CASES.map(([name, writerChanges, standbyChanges, firing]) => ({
    name,
    interval: '1m',
    input_series: [...seriesOf('writer', ofWriter, writerChanges), ...seriesOf('standby', ofStandby, standbyChanges)],
    promql_expr_test: [
      {
        expr: `group by (alertname) (max_over_time(ALERTS{alertstate="firing"}[${MINUTES}m]))`,
        eval_time: `${MINUTES}m`,
        exp_samples: firing.map((alert) => ({ labels: `{alertname="${alert}"}`, value: 1 })),
      },
    ],
  }));
  const file = join(pipeline.folder, 'cases.json');
  writeFileSync(file, JSON.stringify({ rule_files: [RULES], tests }));
  check(['check', 'rules', RULES]);
  check(['test', 'rules', file]);
});
