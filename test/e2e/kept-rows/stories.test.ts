import { expect, test } from 'vitest';
import { newFileId, parseDataFilePath } from '../../../src/hudi/file-names.js';
import { setTrap, startCommand } from '../faults/crashes.js';
import { localFiles, Rig } from '../faults/rig.js';
import { Keeper, type KeptTable, type Row, within } from './keeper.js';

const SQL = `
  create table owners (id int primary key, region text);
  create table items (id int primary key, owner int, name text, stock int);
  insert into owners select n, 'R' || n from generate_series(1, 6) n;
  insert into items select n, 1 + (n - 1) % 6, 'Item ' || n, n from generate_series(1, 18) n`;

function items(columns = 'i.id, name, stock, region', rest: Partial<KeptTable> = {}) {
  const query = `select ${columns} from items i join owners o on o.id = owner where stock > 0`;
  return { items: { query, key: ['id'], partition_by: ['region'], ...rest } };
}

/** As it was loaded. */
function item(id: number, deletedAt: unknown) {
  return { id, name: `Item ${id}`, stock: id, region: `R${1 + ((id - 1) % 6)}`, _deleted_at: deletedAt };
}

test('a row that leaves keeps its values in the lake, and gets the time of its own transaction', async () => {
  const keeper = await Keeper.create(SQL, items());
  const deleted = await keeper.commit('delete from items where id = 1');
  const filtered = await keeper.commit('update items set stock = 0 where id = 2');
  const unjoined = await keeper.commit('update items set owner = 99 where id = 3');
  const rekeyed = await keeper.commit('update items set id = 40 where id = 4');
  await keeper.commit(`update items set name = 'Never in the lake' where id = 5`);
  const updated = await keeper.commit('delete from items where id = 5');
  const orphaned = await keeper.commit('delete from owners where id = 6');
  await keeper.commit(`insert into items values (50, 1, 'Fleeting', 1); update items set owner = 2 where id = 7`);
  await keeper.commit('delete from items where id in (8, 50)');
  await keeper.commit(`insert into items values (8, 2, 'Item 8', 8)`);
  await keeper.stream();
  const first = await keeper.kept('items');
  expect(first).toEqual([
    ...[deleted, filtered, unjoined, rekeyed, updated].map((span, index) => item(index + 1, within(span))),
    ...[6, 12, 18].map((id) => item(id, within(orphaned))),
  ]);

  // One comes back as it was, and one in another partition. A third is deleted after it left.
  await keeper.commit(`
    insert into items values (1, 1, 'Item 1', 1), (5, 2, 'Moved', 5); delete from items where id = 2`);
  await keeper.stream();
  const second = first.filter(({ id }) => id !== 1 && id !== 5);
  expect(await keeper.kept('items')).toEqual(second);

  const live = await keeper.answer('items');
  const truncated = await keeper.commit('truncate items');
  await keeper.commit(`insert into items values (7, 1, 'Again', 7)`);
  await keeper.stream();
  const gone = live.filter(({ id }) => id !== 7).map((row) => ({ id: 0, ...row, _deleted_at: within(truncated) }));
  expect(await keeper.kept('items')).toEqual([...second, ...gone].sort((a, b) => a.id - b.id));
});

test('a kept row has every value that it had, under any key, by the stream, a snapshot and a rebuild', async () => {
  const sql = `
    create table things (id int, code text, c0 numeric(30,9), rowid bytea, grid int[][], at timestamp, x float8,
                         token uuid, primary key (id, code));
    insert into things select n, 'a,b:%', n / 7.0, '\\x00ff', '{{1,null},{3,4}}', '0044-03-15 12:00 BC', 'NaN',
                              gen_random_uuid() from generate_series(1, 3) n;
    insert into things (id, code) values (4, '')`;
  const query = `select *, {'a': id, 'b': [code]} as nested, map {code: x} as pairs from things`;
  const keeper = await Keeper.create(sql, { things: { query, key: ['id', 'code'], partition_by: ['at', 'code'] } });
  const read = (where: string) =>
    keeper.pipeline.query(`select * exclude (operation_ts, _deleted_at) from things where ${where} order by id`);
  const loaded = await read('true');
  expect(loaded).toHaveLength(4);
  await keeper.commit('delete from things where id in (1, 4)');
  await keeper.stream();
  await keeper.commit('delete from things where id = 2');
  await keeper.resync();
  await keeper.commit('delete from things where id = 3');
  await keeper.reload('things');
  expect(await read('_deleted_at is not null')).toEqual(loaded);
  expect(await keeper.perform({ kind: 'forget', table: 'things', condition: 'nested.a > 2 -- the last two' })).toBe(2);
  expect(await read('true')).toEqual(loaded.slice(0, 2));
});

test('damage that may cost kept rows stops the pipeline, and a rebuild saves those that can be read', async () => {
  const keeper = await Keeper.create(SQL, items());
  const { store } = keeper.pipeline;
  await keeper.commit('delete from items where id <= 6');
  await keeper.stream();
  await keeper.compact(false);
  await keeper.commit('delete from items where id <= 12');
  await keeper.stream();
  await keeper.commit('update items set stock = stock + 1');
  await keeper.stream();
  const before = await keeper.kept('items');

  // Each region has a replaced base file with a log, and a base file with two logs.
  const files = async (pattern: RegExp) =>
    (await store.list('items/')).map(({ key }) => key).filter((it) => pattern.test(it));
  const spoil = async (key: string) => store.put(key, (await store.get(key))!.body.fill(0x55, 4, 400));
  // A copy of a whole group puts each of its rows in the table twice.
  const [original, copy] = [parseDataFilePath((await files(/=R6\/.*\.parquet/))[0]!)!.fileId, newFileId()];
  for (const key of await files(/=R6\/.*(\.parquet|\.log\.)/)) {
    await store.put(key.replace(original, copy), (await store.get(key))!.body);
  }
  await keeper.resync();
  expect(keeper.log).toMatch(/=R6\/.* stored twice/);
  expect(await keeper.kept('items')).toEqual(before);

  await store.delete(await files(/=R1\/.*\.log\.2/));
  await spoil((await files(/=R2\/.*\.parquet/)).at(-1)!);
  await store.delete((await files(/=R3\/.*\.log\.1/)).slice(-1));
  await store.delete(await files(/=R4\/.*\.parquet/));
  const lost = [...(await files(/=R5\/.*\.parquet/)), (await files(/=R5\/.*\.log\.1/))[0]!];
  for (const key of lost) await spoil(key);
  await keeper.commit('delete from items where id = 16');

  await keeper.loseState();
  expect(await keeper.verify()).toMatchObject({
    isEqual: false,
    problems: expect.stringContaining('Restore such files'),
  });
  const refusal = { kind: 'fatal', remedy: expect.stringMatching(/^Restore .*run --rebuild items/) };
  const damaged = await files(/./);
  await expect(keeper.resync()).rejects.toMatchObject(refusal);
  expect(await files(/./)).toEqual(damaged);
  const repair = await keeper.reload('items');
  expect(keeper.log).toMatch(/=R5\/.* cannot be read.*Any that only an unreadable file holds are lost/);
  // The time of 9 was in the lost log, and 5 was in no readable file.
  const saved = before.filter(({ id }) => id !== 5).map((row) => (row.id === 9 ? item(9, within(repair)) : row));
  expect(await keeper.kept('items')).toEqual([...saved, { ...item(16, within(repair)), stock: 17 }]);
  expect(await keeper.verify()).toEqual({ isEqual: true, problems: '', kept: [12] });

  await store.delete(await files(/./));
  await expect(keeper.reload()).rejects.toMatchObject(refusal);
});

test('kept rows follow an edited query, and are never dropped unasked', async () => {
  const keeper = await Keeper.create(SQL, items(undefined, { deletes: 'apply' }));
  const refusal = (text: RegExp) => ({ kind: 'config', message: expect.stringMatching(text) });
  await keeper.commit('delete from items where id = 18');
  await keeper.stream();

  await keeper.commit('delete from items where id = 1');
  await keeper.configure(items());
  const turnedOn = await keeper.reload();
  const deleted = await keeper.commit('delete from items where id = 2');
  await keeper.stream();
  let kept = await keeper.kept('items');
  expect(kept).toEqual([item(1, within(turnedOn)), item(2, within(deleted))]);

  await keeper.configure(items('i.id, name, stock, region, owner'));
  await keeper.reload();
  kept = kept.map((row) => ({ ...row, owner: null }));
  expect(await keeper.kept('items')).toEqual(kept);

  await keeper.commit('delete from items where id = 3; alter table items alter stock type text');
  const asText = (columns: string, rest?: Partial<KeptTable>) => {
    const table = items(columns, rest).items;
    return { items: { ...table, query: table.query.replace('stock > 0', `stock <> '0'`) } };
  };
  await keeper.configure(asText('i.id, name, stock, region, owner'));
  const widened = await keeper.reload();
  const third = { ...item(3, within(widened)), owner: 3 };
  expect(await keeper.kept('items')).toEqual([...kept, third].map((row) => ({ ...row, stock: `${row.stock}` })));
  kept = await keeper.kept('items');

  const instants = await keeper.pipeline.instants('items');
  for (const [tables, rebuild, reason] of [
    [asText('i.id, name, stock, region, owner', { deletes: 'apply' }), [], /is turned off/],
    [
      asText('i.id, name, stock, region, owner, null::timestamptz as _deleted_at', { deletes: 'apply' }),
      [],
      /is turned off/,
    ],
    [asText('i.id, region, stock as _deleted_at'), ['items'], /a column named _deleted_at/],
    [asText('i.id, length(name) as name, region'), ['items'], /key \d has a value that does not fit name BIGINT/],
    [asText('i.id, owner, region', { key: ['id', 'owner'] }), ['items'], /key [12] has no value for the new key/],
    [asText('min(i.id) as id, region', { key: ['region'] }), ['items'], /shares it with another row/],
  ] as const) {
    const grouping = tables.items.key[0] === 'region' ? ' group by region' : '';
    await keeper.configure({ items: { ...tables.items, query: tables.items.query + grouping } });
    await expect(keeper.reload(...rebuild)).rejects.toMatchObject(refusal(reason));
  }
  expect(await keeper.pipeline.instants('items')).toEqual(instants);

  const rebuilt = (rest: Partial<KeptTable> = {}) =>
    asText('i.id, name, stock::int as stock, region', { key: ['name'], partition_by: [], ...rest });
  await keeper.configure(rebuilt());
  await keeper.reload('items');
  expect(keeper.log).toContain('The kept rows lose the dropped columns {"table":"items","columns":["owner"]}');
  await keeper.commit(`insert into items values (20, 1, 'Item 1', '1')`);
  await keeper.stream();
  expect(await keeper.kept('items')).toEqual(kept.slice(1).map((row) => item(row.id, row._deleted_at)));

  await keeper.configure(rebuilt({ deletes: 'apply' }));
  await keeper.reload('items');
  expect(keeper.log).toContain('The rebuild discards the kept rows');
  await keeper.pipeline.expectEqual('items');
});

test("a query's own _deleted_at is an ordinary column, and is not taken for that of kept rows", async () => {
  const own = items(`i.id, region, timestamptz '2020-01-01 00:00Z' as _deleted_at`, { deletes: 'apply' });
  const keeper = await Keeper.create(SQL, own);
  await keeper.commit('delete from items where id = 1');
  await keeper.stream();
  expect(await keeper.verify()).toEqual({ isEqual: true, problems: '', kept: [undefined] });

  await keeper.commit('delete from items where id = 2');
  await keeper.configure(items('i.id, region'));
  await expect(keeper.reload()).rejects.toThrow("the query's own column _deleted_at is dropped");
  await keeper.reload('items');
  expect(await keeper.kept('items')).toEqual([]);
});

test('forget and a purge erase a kept row from storage and the state, under a running service', async () => {
  const keeper = await Keeper.create(`${SQL}; update items set name = 'Zq7Secret' where id = 1`, items());
  const { pipeline } = keeper;
  const holders = async () => [...(await localFiles(pipeline.folder))].filter(([, body]) => body.includes('Zq7Secret'));
  const service = pipeline.start();
  const deleted = await keeper.commit('delete from items where id in (1, 2)');
  await pipeline.caughtUp(service);
  expect(await holders()).not.toEqual([]);

  expect(await pipeline.attempt('forget', 'items', 'nothing = 1')).toMatchObject({ code: 2 });
  expect((await pipeline.run('forget', 'items', 'true', '--dry-run')).stdout).toBe(
    'items: would remove 2 kept rows.\n',
  );
  expect((await pipeline.run('forget', 'items', `region = 'R1'`)).stdout).toBe('items: removed 1 kept row.\n');
  expect(await service.stop()).toBe(0);
  await keeper.compact(true);
  expect(await holders()).toEqual([]);

  await keeper.commit(`insert into items values (1, 1, 'New', 1)`);
  await keeper.stream();
  expect(await keeper.kept('items')).toEqual([item(2, within(deleted))]);
});

test('a kill before, after or in the midst of publishing changes no kept row and no time', async () => {
  const rig = await Rig.create({ sql: SQL, tables: items(undefined, { deletes: 'keep', partition_by: [] }) });
  const { pipeline } = rig;
  const now = async () =>
    Number((await pipeline.sql('select extract(epoch from clock_timestamp()) * 1e6 as us'))[0].us);
  const kept = async () =>
    ((await rig.lakeRows('items')) as Row[]).filter((row) => row._deleted_at !== null).sort((a, b) => a.id - b.id);
  await pipeline.sync();
  for (const [index, step] of [0, 2, 4].entries()) {
    const before = await kept();
    const from = await now();
    await pipeline.sql(`delete from items where id = ${index + 1}`);
    const to = await now();
    expect(await setTrap(rig, step, 'after').spring(startCommand(rig, 'run', '--once'))).toBeDefined();
    expect(await pipeline.sync()).not.toContain('snapshot');
    const isInTime = expect.toSatisfy(
      (text: string) => from - 1000 <= Date.parse(text) * 1000 && Date.parse(text) * 1000 <= to,
    );
    expect(await kept()).toEqual([...before, item(index + 1, isInTime)]);
  }
});
