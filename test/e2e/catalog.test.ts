import { expect, test } from 'vitest';
import type { Child } from '../../src/demo/child.js';
import { TestGlue } from '../support/glue.js';
import { TestPipeline } from '../support/pipeline.js';

const ITEMS = { query: 'select * from items', key: ['id'], partition_by: ['shelf'] };
const DENIED = { status: 400, type: 'AccessDeniedException' };

async function setUp(tables: Record<string, object> = { items: ITEMS }) {
  const glue = await TestGlue.start();
  const pipeline = await TestPipeline.create({
    sql: `create table items (id int primary key, shelf text, "Price" numeric(6,2), tags text[]);
          insert into items values (1, 'a', 1, '{}'), (2, 'b/c=d', 2, '{}'), (3, null, 3, '{}')`,
    tables,
    storage: 'minio',
    config: { catalog: glue.config },
  });

  /** Both entries have Postgres's values, each at a folder that holds data. */
  async function expectPartitions(column = 'shelf'): Promise<void> {
    const rows = await pipeline.sql(
      `select distinct coalesce(${column}::text, '__HIVE_DEFAULT_PARTITION__') as value from items`,
    );
    const files = (await pipeline.files('items')).map((file) => `${pipeline.store.url}/items/${file}`);
    for (const name of ['items_ro', 'items_rt']) {
      const partitions = await glue.partitions(name);
      expect(partitions.map(({ Values }) => Values!.join()).sort()).toEqual(rows.map(({ value }) => value).sort());
      for (const { StorageDescriptor, Values } of partitions) {
        expect(decodeURIComponent(StorageDescriptor!.Location!)).toMatch(new RegExp(`/${column}=${Values![0]}$`));
        expect(files.some((file) => file.startsWith(`${StorageDescriptor!.Location}/`))).toBe(true);
      }
    }
  }
  const eventually = (service: Child) =>
    service.waitFor('the catalog caught up', () =>
      expectPartitions().then(
        () => true,
        () => false,
      ),
    );
  return { glue, pipeline, expectPartitions, eventually };
}

function logged(service: Child, text: string): Promise<void> {
  return service.waitFor(`it logged ${text}`, () => Promise.resolve(service.output.includes(text)));
}

test('commands keep columns and partitions current, and keep what users added', async () => {
  const { glue, pipeline, expectPartitions } = await setUp();
  const Location = `${pipeline.store.url}/items`;
  await pipeline.sync();
  await expectPartitions();
  const columns = async () =>
    (await glue.table('items_rt')).StorageDescriptor!.Columns!.slice(5).map(({ Name, Type }) => `${Name} ${Type}`);
  expect(await columns()).toEqual(['id int', 'price decimal(19,2)', 'tags array<string>', 'operation_ts bigint']);
  for (const [name, InputFormat, isReadOptimized] of [
    ['items_ro', 'org.apache.hudi.hadoop.HoodieParquetInputFormat', 'true'],
    ['items_rt', 'org.apache.hudi.hadoop.realtime.HoodieParquetRealtimeInputFormat', 'false'],
  ] as const) {
    const SerdeInfo = { Parameters: { path: Location, 'hoodie.query.as.ro.table': isReadOptimized } };
    expect(await glue.table(name)).toMatchObject({
      TableType: 'EXTERNAL_TABLE',
      Parameters: { EXTERNAL: 'TRUE', 'spark.sql.sources.provider': 'hudi' },
      PartitionKeys: [{ Name: 'shelf', Type: 'string' }],
      StorageDescriptor: { Location, InputFormat, SerdeInfo },
    });
  }

  const { Name, TableType, Parameters, PartitionKeys, StorageDescriptor } = await glue.table('items_rt');
  StorageDescriptor!.Columns![6]!.Comment = 'In euros';
  const notes = { Description: 'Stock', Parameters: { ...Parameters, team: 'sales' } };
  const TableInput = { Name, TableType, PartitionKeys, StorageDescriptor, ...notes };
  await glue.client.updateTable({ DatabaseName: glue.database, TableInput });
  glue.takeCalls();
  await pipeline.sync("update items set shelf = 'b/c=d' where id = 1");
  expect(new Set(glue.takeCalls())).toEqual(new Set(['GetTable', 'GetPartitions']));

  // The emptied partition goes with its last file group.
  await pipeline.run('compact');
  await expectPartitions();
  await pipeline.sync("alter table items add note text; insert into items values (4, 'e')");
  await expectPartitions();
  expect((await columns()).at(-1)).toBe('note string');

  await pipeline.configure({ tables: { items: { ...ITEMS, partition_by: ['id'] } } });
  await pipeline.run('run', '--once', '--rebuild', 'items');
  await expectPartitions('id');
  const rebuilt = await glue.table('items_rt');
  expect(rebuilt).toMatchObject({
    Description: 'Stock',
    Parameters: { team: 'sales' },
    PartitionKeys: [{ Name: 'id', Type: 'int' }],
  });
  expect(rebuilt.StorageDescriptor!.Columns).toContainEqual(
    expect.objectContaining({ Name: 'price', Comment: 'In euros' }),
  );

  const { stdout } = await pipeline.run('ddl');
  expect(stdout).toContain(`PARTITION (\`id\` = '4') LOCATION '${Location}/id=4'`);
  expect(stdout).toContain(`PARTITION (\`id\` = '4') LOCATION '${Location.replace('s3:', 's3a:')}/id=4'`);
  expect(stdout).toContain(`FROM hudi."${glue.database}"."items_ro"`);
});

test("the pipeline goes on after Spark's CREATE TABLE has dropped its name from the properties", async () => {
  const pipeline = await TestPipeline.create({ sql: 'create table items (id int primary key)', tables: { items: {} } });
  const key = 'items/.hoodie/hoodie.properties';
  const read = async () => (await pipeline.store.get(key))!.body.toString();
  await pipeline.sync();
  const ours = await read();
  await pipeline.store.put(key, Buffer.from(ours.replace(/^lakejoin.owner=.*/m, 'hoodie.database.name=default')));
  await pipeline.sync('insert into items values (1)');
  expect(await pipeline.expectEqual()).toBe(1);
  expect(await read()).toBe(ours);
});

test('the service ingests through an outage, a hang and a crash, and calls Glue only for a change', async () => {
  const { glue, pipeline, eventually } = await setUp();
  const change = async (service: Child, sql: string) => {
    await pipeline.sql(sql);
    await pipeline.caughtUp(service);
    await pipeline.expectEqual();
  };
  glue.fault = () => ({ status: 500, type: 'InternalServiceException' });
  const first = pipeline.start();
  await logged(first, 'InternalServiceException');
  await change(first, "insert into items values (4, 'e')");
  expect((await pipeline.run('compact')).stderr).toContain('InternalServiceException');
  glue.fault = () => undefined;
  await logged(first, 'The catalog is current again');
  await eventually(first);

  glue.takeCalls();
  const second = pipeline.start();
  await logged(second, 'standby');
  await change(first, "insert into items values (5, 'e')");
  expect(glue.takeCalls()).toEqual([]);

  glue.fault = () => 'hang';
  await change(first, "insert into items values (6, 'f')");
  await change(first, "insert into items values (7, 'g')");
  await first.stop('SIGKILL');
  glue.fault = () => undefined;
  await eventually(second);

  await glue.client.deleteTable({ DatabaseName: glue.database, Name: 'items_ro' });
  await pipeline.run('resync');
  await eventually(second);

  glue.fault = () => 'hang';
  await change(second, "insert into items values (8, 'h')");
  expect(await second.stop()).toBe(0);
  expect(second.output).not.toContain('no answer');
});

test('a table that points elsewhere is left alone, and a command says when the catalog is behind', async () => {
  const { glue, pipeline, expectPartitions } = await setUp({ Copy: { ...ITEMS, partition_by: [] }, items: ITEMS });
  await glue.client.createDatabase({ DatabaseInput: { Name: glue.database } });
  const TableInput = { Name: 'copy_ro', StorageDescriptor: { Location: 's3://flink/copy' } };
  await glue.client.createTable({ DatabaseName: glue.database, TableInput });
  const theirs = await glue.table('copy_ro');

  expect(await pipeline.attempt('check')).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/FAIL +catalog .*copy_ro points at s3:\/\/flink\/copy[^]*Found 1 problem/),
  });
  expect(new Set(glue.takeCalls())).toEqual(new Set(['GetTable']));

  expect(await pipeline.attempt('run', '--once')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(
      /The lake is up to date, but its catalog is not.*s3:\/\/flink\/copy.*\nDrop that table/,
    ),
  });
  expect(await glue.table('copy_ro')).toEqual(theirs);
  expect((await glue.table('copy_rt')).PartitionKeys).toEqual([]);
  await expectPartitions();

  glue.fault = () => DENIED;
  expect((await pipeline.run('compact')).stderr).toContain('glue:GetTable');
  glue.fault = () => 'hang';
  await pipeline.sql("insert into items values (4, 'e;f')");
  expect(await pipeline.attempt('run', '--once')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Glue cannot be reached (no answer'),
  });
  await pipeline.expectEqual('items');

  expect(await pipeline.attempt('ddl', 'items', '--engine', 'athena')).toMatchObject({
    code: 1,
    stdout: expect.not.stringContaining('e;f'),
    stderr: expect.stringContaining('leave out partitions'),
  });
});
