import { writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { TestGlue } from '../support/glue.js';
import { expectSameRows } from '../support/pipeline.js';
import { COLUMNS, item, ITEMS, randomItems, TopicRig } from './tables-rig.js';

const EXAMPLE = resolve('examples/wiki-enrichment');

test('the highest order_by wins across batches, compaction and a state that is lost after retention', async () => {
  const rig = await TopicRig.create(3);
  const { pipeline, judge, topic } = rig;
  await rig.produce(randomItems(1, 100));
  await rig.produce([item(1, 99), item(1000, 1)], { transaction: 'abort' });
  await rig.produce(randomItems(2, 50), { transaction: 'commit', compression: 'lz4' });
  await pipeline.sync();
  await rig.expectModel();

  await rig.produce(randomItems(3, 150));
  expect(await pipeline.sync()).not.toContain('Reading the key indexes');
  await rig.expectModel();
  expect((await pipeline.run('compact', '--purge')).stdout).toMatch(/^items: merged [1-9]/);

  await rig.dropMessages();
  await rig.loseState();
  await judge.addPartitions(topic, 4);
  await rig.produce(randomItems(4, 200, 4));
  await pipeline.sync();
  await rig.expectModel();

  const instants = await pipeline.instants('items');
  await rig.produce([...rig.model.values()].map(({ id, version }) => item(id, version - 1)));
  await pipeline.sync();
  expect(await pipeline.instants('items')).toEqual(instants);
});

test('an edited query keeps the rows that the topic has dropped, and only a rebuild gives them up', async () => {
  const rig = await TopicRig.create(1);
  const { pipeline, topic } = rig;
  const edit = (query: string, more = {}) => pipeline.configure({ tables: { items: { ...ITEMS, query, ...more } } });
  await rig.produce([item(1, 5), item(2, 5)]);
  await pipeline.sync();
  await rig.dropMessages();

  await edit('select *, {size: strlen(note)} as extra from events');
  await rig.produce([item(1, 4), item(3, 1)]);
  await pipeline.sync();
  await pipeline.configure({ topics: { events: { topic, columns: { ...COLUMNS, id: 'bigint', version: 'bigint' } } } });
  await edit('select *, {upper: upper(region), size: strlen(note)} as extra from events');
  await rig.produce([item(2, 4), item(4, 2 ** 40)]);
  await pipeline.sync();
  expectSameRows(
    (await rig.readWithHudiRs()).map(({ note, extra }) => ({ note, extra })),
    [
      { note: '1.5', extra: null },
      { note: '2.5', extra: null },
      { note: '3.1', extra: { upper: null, size: 3 } },
      { note: `4.${2 ** 40}`, extra: { upper: 'NORTH', size: 15 } },
    ],
  );

  await edit('select * from events', { order_by: 'note' });
  await rig.expectFailure(
    'run --once',
    2,
    'extra is dropped; order_by changes from version to note',
    'run --rebuild items',
  );
  await pipeline.run('run', '--once', '--rebuild', 'items');
  expect(await rig.notes()).toEqual(['1.4', '2.4', '3.1', `4.${2 ** 40}`]);
  expect(await rig.readWithHudiRs()).toHaveLength(4);
});

test('nested events are stored whole, under names that Hudi accepts', async () => {
  const { pageChange } = await import(join(EXAMPLE, 'events.mjs'));
  const odd = `[{'a-b': map {'k': {'$ref': wiki_id}}}, null] as odd, (case when false then {'$x': 1} end) as absent`;
  const pages = { query: `select *, page.page_id, ${odd} from events`, key: ['page_id'], order_by: 'dt' };
  const schema = { columns: undefined, schema: join(EXAMPLE, 'page_change.json') };
  const rig = await TopicRig.create(1, { config: { tables: { pages } } }, schema);
  const sent = Array.from({ length: 30 }, (_, number) => pageChange(number));
  // The second half goes into a log.
  for (const half of [sent.slice(0, 15), sent.slice(15)]) {
    await rig.judge.produce(rig.topic, half);
    await rig.pipeline.sync();
  }

  const expected = sent.map(({ value }, offset) => {
    const { $schema, ...event } = JSON.parse(value.replace(/("trace_id":)(\d+)/, '$1"$2"'));
    const added = { page_id: event.page.page_id, odd: [{ a_b: { k: { _ref: event.wiki_id } } }, null] };
    return { _schema: $schema, ...event, ...added, _kafka_partition: 0, _kafka_offset: offset };
  });
  const rows = (await rig.readWithHudiRs('pages')).sort((a, b) => a._kafka_offset - b._kafka_offset);
  const withoutNulls = (value: unknown) => JSON.parse(JSON.stringify(value, (_, it) => it ?? undefined));
  expect(withoutNulls(rows)).toEqual(expected);
  expect((await rig.pipeline.run('explain')).stdout).toContain('Stores $schema as _schema.');

  await rig.pipeline.configure({
    tables: { pages: { ...pages, query: `select page.page_id, dt, {'$a': 1, _a: 2} as s from events` } },
  });
  await rig.expectFailure('explain', 2, 'column s has two fields that would both be named _a');
});

test('a message that cannot be stored blocks its table alone, until it may go to the dead letters', async () => {
  const query = `select id, version, region, shout(note) as note, if(id = 6, ${10n ** 38n}::hugeint, 1) as big from events`;
  const items = { ...ITEMS, query };
  const others = { ...ITEMS, query: `select * from events where id = 9` };
  const functions = { shout: { module: './shout.mjs', returns: 'varchar', retries: 0 } };
  const rig = await TopicRig.create(1, { config: { tables: { items, others }, functions } });
  const { pipeline, judge, topic } = rig;
  const shout = `export default async (text) => { if (text === '7.1') throw new Error('no'); return text + '!'; }`;
  await writeFile(join(pipeline.folder, 'shout.mjs'), shout);
  const bad = [item(null, 1), item(4, null), item(5, 1, { region: '/'.repeat(90) }), item(6, 1), item(7, 1)];
  await judge.produce(topic, [item(1, 1), item(2, 1), ...bad, item(9, 1)]);

  const where = new RegExp(`(?=.*${topic})(?=.*partition 0)(?=.*offset 2).*key id is null`, 'i');
  await rig.expectFailure('run --once', 1, where, 'tables.items.dead_letter');
  expect([await rig.notes(), await rig.notes('others')]).toEqual([['1.1!', '2.1!'], ['9.1']]);
  expect(await rig.bookmark()).toMatchObject({ offsets: { 0: '2' }, watermark: 0 });

  const service = pipeline.start();
  await judge.produce(topic, [item(9, 2)]);
  await rig.caughtUp(service, 'others');
  expect([await rig.notes(), await rig.notes('others')]).toEqual([['1.1!', '2.1!'], ['9.2']]);
  expect((await rig.head())?.report).toMatchObject({ phase: 'blocked', problem: { kind: 'blocked' } });
  expect(await service.stop()).toBe(0);

  const letters = await judge.createTopic();
  await pipeline.configure({ tables: { items: { ...items, dead_letter: letters }, others } });
  await pipeline.sync();
  expect(await rig.notes()).toEqual(['1.1!', '2.1!', '9.2!']);
  const dead = await judge.read(letters);
  expect(dead.map(({ value }) => JSON.parse(value!))).toEqual(bad.map(({ value }) => value));
  expect(dead.map(({ headers }) => Object.fromEntries(headers)['lakejoin.reason'])).toEqual(
    ['key id is null', 'version is null', 'partition folder', 'big is too large', 'shout'].map((it) =>
      expect.stringContaining(it),
    ),
  );
  expect((await rig.head())?.report).toMatchObject({ problem: null });
});

test('one config keeps tables of Postgres and of a topic, and no table passes from one to the other by accident', async () => {
  const glue = await TestGlue.start();
  const sql = `create table people (id int primary key, name text); insert into people values (1, 'Ada')`;
  const rig = await TopicRig.create(1, { sql, config: { tables: { items: ITEMS, people: {} }, catalog: glue.config } });
  const { pipeline } = rig;
  await rig.produce([item(1, 1), item(2, 1, { region: 'south' })]);
  await pipeline.sync();
  expect(await pipeline.query('select name, note from people join items using (id)')).toEqual([
    { name: 'Ada', note: '1.1' },
  ]);
  expect(await glue.partitions('items_rt')).toHaveLength(2);
  expect((await pipeline.run('verify')).stdout).toMatch(/items: not verified.*\npeople: equal/);
  expect((await pipeline.run('ddl', '--engine=spark')).stdout).toMatch(/people[^]*items/);
  await rig.expectFailure('verify items', 2, 'does not apply');
  await rig.expectFailure('forget items true', 2, 'does not apply');

  await pipeline.configure({ source: undefined, tables: { people: ITEMS } });
  await rig.expectFailure('run --once', 1, 'another kind of source', 'Move or delete that folder');
  await pipeline.store.delete((await pipeline.files('people')).map((path) => `people/${path}`));
  await pipeline.sync();
  expect(await rig.notes('people')).toEqual(['1.1', '2.1']);

  await rig.dropMessages();
  await pipeline.run('teardown');
  await pipeline.configure({ tables: { items: ITEMS, people: ITEMS } });
  await rig.produce([item(1, 0), item(3, 1)]);
  await pipeline.sync();
  await rig.expectModel();
});
