import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { always, type Case, expectAlerts, MINUTES, runPromtool } from '../support/alerts.js';
import { PATIENT, Watch } from '../support/watch.js';
import { COLUMNS, item, TopicRig } from './tables-rig.js';

const of = (name: string) => `lakejoin_stream_${name}{stream="loud"}`;
const GROWING = `0+60x${MINUTES}`;
const STALE = { 'lakejoin_table_lag_seconds{table="items"}': GROWING };

const CASES: Case[] = [
  ['an idle topic', {}, {}, []],
  ['a backlog that is worked on', { [of('lag_messages')]: always(1e6), [of('commits_total')]: GROWING }, {}, []],
  ['a function that hangs in one process', { [of('lag_messages')]: GROWING }, {}, ['LakejoinStreamStalled']],
  ['a long outage', { [of('failures_total')]: `0+2x${MINUTES}` }, {}, ['LakejoinStreamRetrying']],
  ['one dead letter', { [of('dead_letters_total')]: '0+0x20 1+0x19' }, {}, ['LakejoinDeadLetters']],
  ['a watermark that stands still', STALE, STALE, ['LakejoinTopicTableStale']],
];

test('status, the metrics and the page follow a stream and a topic table, and a blocked stream holds up no table', async () => {
  const rig = await TopicRig.create(2);
  const { pipeline, judge, topic } = rig;
  const loud = await judge.createTopic(2);
  await writeFile(join(pipeline.folder, 'shout.mjs'), 'export default async (text) => text.toUpperCase();');
  await pipeline.configure({
    topics: { events: { topic, columns: COLUMNS }, loud: { topic: loud } },
    functions: { shout: { module: 'shout.mjs', returns: 'varchar' } },
    streams: { loud: { query: 'select shout(region) as region, note::double as note from events where id > 1' } },
  });
  const status = async () => JSON.parse((await pipeline.run('status', '--json')).stdout);
  expect(await status()).toMatchObject({ state: 'new', slot: null, streams: [{ name: 'loud', state: 'new' }] });

  await rig.produce([item(1, 1), item(2, 1), item(3, 1, {}, 1)]);
  const watch = await Watch.of(pipeline);
  const service = pipeline.start();
  await rig.caughtUp(service);
  const calm = {
    [of('read_total')]: 3,
    [of('written_total')]: 2,
    [of('partitions')]: 2,
    [of('lag_messages')]: 0,
    'lakejoin_table_rows{table="items"}': 3,
    'lakejoin_table_lag_messages{table="items"}': 0,
    'lakejoin_function_failures_total{function="shout"}': 0,
    'lakejoin_phase{phase="streaming"}': 1,
  };
  await expect.poll(() => watch.metrics(), PATIENT).toMatchObject(calm);
  const exported = await watch.metrics();
  await runPromtool(['check', 'metrics'], await watch.text('/metrics'));
  await expectAlerts('lakejoin-kafka', [exported, exported], CASES);

  await rig.produce([item(4, 1, { note: 'hunter2' }), item(5, 1)]);
  await watch.reaches('blocked');
  await rig.caughtUp(service);

  await rig.expectModel();
  const place = new RegExp(`(?=.*${topic})(?=.*partition 0)(?=.*offset 2)`, 'i');
  expect(await status()).toMatchObject({
    state: 'blocked',
    tables: [{ name: 'items', rows: 5, topic: { name: topic, offsets: { 0: 4, 1: 1 }, lag: { messages: 0 } } }],
    streams: [{ name: 'loud', state: 'blocked', lag: 2, blocked: { summary: expect.stringMatching(place) } }],
  });
  expect((await watch.metrics()).lakejoin_blocked).toBe(1);
  for (const text of [await watch.text('/'), (await pipeline.run('status')).stdout]) {
    expect(text).toMatch(place);
    expect(text).toMatch(/Messages to read.*loud/s);
    expect(text).not.toMatch(/hunter2|WAL/);
  }
  expect(await watch.text('/?table=items')).toContain(topic);
});
