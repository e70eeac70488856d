import { join } from 'node:path';
import pg from 'pg';
import { expect, test } from 'vitest';
import { type PipelineOptions, TestPipeline } from '../../support/pipeline.js';
import { createDatabase, startPostgres } from '../../support/postgres.js';
import {
  asReader,
  commit,
  copyOfT,
  exited,
  expectSnapshot,
  expectStop,
  expectStreamed,
  leftovers,
  logged,
  majorVersion,
  streaming,
  until,
} from './steps.js';

const NAME = `Their "pub", it's\\`;
const PUBLICATION = pg.escapeIdentifier(NAME);
const T = `create table t (id int primary key, n int, secret text); insert into t values (1, 1), (2, 2), (3, 3);
           create table other (a text, b bytea);`;
const CHANGE = 'update t set n = n + 1';
const alter = (edit: string) => `alter publication ${PUBLICATION} ${edit}`;

/** A pipeline that copies `t`, as a role with nothing but REPLICATION and SELECT. */
async function subscriber(sql: string, options?: PipelineOptions): Promise<TestPipeline> {
  const pipeline = await TestPipeline.create({ sql, tables: copyOfT('id, n'), ...options });
  await asReader(pipeline, { publication: NAME });
  await pipeline.sql(`grant select on t to ${pipeline.database.name}_role`);
  return pipeline;
}

test('a reader follows a publication of more tables, whose edits matter only if they touch its own', async () => {
  const pipeline = await subscriber(`${T} create publication ${PUBLICATION} for table t, other`);
  await pipeline.sync();
  const noise = `insert into other values ('a', 'b')`;
  await expectStreamed(pipeline, `${CHANGE}; ${noise}`, 'truncate t, other; insert into t values (4, 4)', noise);
  await expectStreamed(pipeline, alter('drop table other'), CHANGE, alter('add table other'), 'truncate t', noise);
  await pipeline.sql('insert into t values (1, 1)');
  await expectSnapshot(pipeline, 'publication was edited', alter('drop table t'), CHANGE, alter('add table t'));

  const service = await streaming(pipeline);
  expect((await pipeline.run('check')).stdout).toContain('will resume the stream');
  const everything = alter(`set (publish = 'insert, update, delete, truncate')`);
  await pipeline.sql(`begin; ${alter(`set (publish = 'insert')`)}; ${CHANGE}; ${everything}; commit`);
  await logged(service, 'Streaming', 2);
  await pipeline.expectEqual();
  await commit(pipeline, alter(`set (publish = 'insert, update')`), 'delete from t');
  expect(await exited(service)).toBe(1);
  expect(service.output).toContain('does not publish delete or truncate');
  await expectSnapshot(pipeline, 'Loaded', everything);

  const { stdout } = await pipeline.run('teardown', '--json');
  expect(JSON.parse(stdout)).toEqual({ dropped: { slot: true, publication: false } });
  expect(await leftovers(pipeline)).toEqual(['publication']);
});

test('a publication that would hold changes back is refused, and a failed first load spares it', async () => {
  const pipeline = await subscriber(T);
  await expectStop(pipeline, 'is not in this database', 'check --sql');
  await pipeline.sql(`create publication ${PUBLICATION} for table other`);
  await expectStop(pipeline, 'does not have the table t', 'Add the table');
  const hasLists = (await majorVersion(pipeline)) >= 15;
  if (hasLists) {
    await pipeline.sql(alter('set table t where (id > 1)'));
    await expectStop(pipeline, 'has a row filter on t', 'filter in the query');
    await pipeline.sql(alter('set table t (id, secret)'));
    await expectStop(pipeline, 'leaves n out of t', 'publish it');
  }
  await commit(pipeline, alter(hasLists ? 'set table t (id, n)' : 'set table t'), 'update t set n = 1');
  await pipeline.configure({ tables: { copied: { query: 'select id, n from t', key: ['n'] } } });
  expect((await pipeline.attempt('run', '--once')).stderr).toContain('Taking a snapshot');
  expect(await leftovers(pipeline)).toEqual(['publication']);

  await pipeline.configure({ tables: copyOfT('id, n') });
  await pipeline.sync();
  await expectStreamed(pipeline, `update t set n = 7, secret = 'x' where id = 2`, 'delete from t where id = 1');
});

test('a table that slips out of a publication of all tables or of a schema for a while leads to a snapshot', async () => {
  const pipeline = await subscriber(`${T} create schema aside; create publication ${PUBLICATION} for all tables`);
  const slipped = 'may have left it for a while';
  await pipeline.sync();
  await expectStreamed(pipeline, 'create table later (id int); insert into later values (1)', CHANGE);
  await expectSnapshot(pipeline, slipped, 'alter table t set unlogged', CHANGE, 'alter table t set logged');
  if ((await majorVersion(pipeline)) < 15) return;
  const remake = `drop publication ${PUBLICATION}; create publication ${PUBLICATION} for tables in schema public`;
  await expectSnapshot(pipeline, 'publication was edited', remake, CHANGE);
  const [away, back] = ['alter table t set schema aside', 'alter table aside.t set schema public'];
  await expectSnapshot(pipeline, slipped, away, 'update aside.t set n = 0', back);
  await expectStreamed(pipeline, alter('add tables in schema aside'), CHANGE);
});

test('changes must come under the name of the table that is read, be it partitioned or a partition', async () => {
  const pipeline = await subscriber(`
    create table top (id int primary key, n int) partition by range (id);
    create table t partition of top for values from (0) to (10) partition by range (id);
    create table t1 partition of t default; insert into t values (1, 1), (2, 2);
    create table other (a text primary key) partition by hash (a);
    create table other1 partition of other for values with (modulus 1, remainder 0);
    create publication ${PUBLICATION} for table t, other`);
  await expectStop(pipeline, 'under the names of its partitions', 'publish_via_partition_root');
  await pipeline.sync(alter('set (publish_via_partition_root = true)'));
  await expectStreamed(
    pipeline,
    `insert into other values ('a')`,
    CHANGE,
    'truncate other',
    'delete from t where id = 1',
  );
  await expectSnapshot(
    pipeline,
    'published as those of a table above',
    alter('add table top'),
    CHANGE,
    alter('drop table top'),
  );
});

test("a lake moves between its own publication and a shared one, and never takes another lake's slot", async () => {
  const server = await startPostgres();
  const database = await createDatabase(server);
  const sql = `${T} create publication ${PUBLICATION} for table t, other`;
  const first = await TestPipeline.create({ database, sql, tables: copyOfT('id, n') });
  const use = (publication?: string) => first.configure({ source: { postgres: database.url, publication } });
  const publications = async () =>
    (await first.sql('select pubname from pg_publication')).map((it) => it.pubname).sort();
  await first.sync();
  await use(NAME);
  await expectSnapshot(first, 'source.publication has changed', CHANGE);
  expect(await publications()).toEqual([NAME]);

  const second = await first.elsewhere({ storage: { url: join(first.folder, 'second') } });
  await expectStop(second, 'does not belong to the lake at this storage.url', 'another name');
  // The first lake's claim outlives its slot.
  await second.run('teardown');
  const service = await streaming(second);
  await expectStop(first, 'does not belong to the lake at this storage.url', 'another name');
  await expectStop(first, 'in use by another pipeline', 'Stop that pipeline', 'teardown');
  await service.stop();
  await second.run('teardown');

  // It is killed when it has made the slot, and must know that slot for its own.
  const opener = await database.connect();
  await opener.query('begin; select pg_current_xact_id()');
  const doomed = first.start();
  await until(first, `select from pg_locks where not granted and locktype = 'transactionid'`);
  void doomed.stop('SIGSTOP');
  await opener.query('commit');
  await until(first, 'select from pg_replication_slots where confirmed_flush_lsn is not null and not active');
  await doomed.stop('SIGKILL');
  await expectSnapshot(first, "past the lake's", CHANGE);

  // After a restart, the stream of the former publication proves that this is the same database.
  await expectStreamed(first, CHANGE, `insert into other values ('a')`);
  await server.stop('immediate');
  await server.start();
  await use();
  await expectSnapshot(first, 'source.publication has changed', CHANGE);
  expect(await publications()).toEqual([NAME, first.slot]);

  await first.run('teardown');
  await first.sql(alter(`rename to ${first.slot}`));
  await expectStop(first, 'no comment that says that lakejoin made it', 'source.publication');
  await first.run('teardown');
  expect(await publications()).toEqual([first.slot]);
  await use(first.slot);
  await expectSnapshot(first, 'slot is gone', CHANGE);
});
