import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadConfig } from '../../src/config/load.js';
import { importJob } from '../../src/flink/import.js';
import { temporaryFolder } from '../support/folder.js';
import { cdc, hudi, importer, kafka, PASSWORD } from './jobs.js';

const { draft } = importer();

const COLUMNS = 'id INT, s STRING, PRIMARY KEY (id) NOT ENFORCED';
const COPY = 'INSERT INTO b SELECT * FROM a;';
const streamWith = (options: Record<string, string | undefined>, sinkOptions = options) =>
  draft(kafka('a', 'id INT', options) + kafka('b', 'id INT', sinkOptions) + COPY);

test('secrets become variables, and are in no file and no report', async () => {
  const sasl = {
    'properties.security.protocol': 'SASL_SSL',
    'properties.sasl.mechanism': 'SCRAM-SHA-512',
    'properties.sasl.jaas.config': `org.apache.kafka.common.security.scram.ScramLoginModule required username="me" password="${PASSWORD}";`,
    'properties.ssl.truststore.location': '/etc/kafka/roots.jks',
    'properties.ssl.truststore.password': PASSWORD,
    'properties.ssl.keystore.key': PASSWORD,
    [`password=${PASSWORD}`]: '',
  };
  const { files, report, config } = await draft(`SET 's3.secret-key' = '${PASSWORD}';
    ${cdc('a', COLUMNS, { username: 'flink@corp', 'debezium.database.sslmode': 'require' })}
    ${hudi('b', COLUMNS, { path: `s3a://key:${PASSWORD}/x@lake/silver/b`, 'hadoop.fs.s3a.secret.key': PASSWORD })}
    ${kafka('c', 'id INT', sasl)}${kafka('d', 'id INT', sasl)}
    -- Log in with ${PASSWORD}.
    -- 'password' = 'hunter1'
    -- A plain copy.
    ${COPY} INSERT INTO d SELECT * FROM c`);

  expect(JSON.stringify([[...files], report])).not.toContain('hunter');
  expect(files.get('tables/b.sql')).toMatch(/^-- A plain copy\.\nwith/);
  expect(config).toMatchObject({
    source: { postgres: 'postgres://flink%40corp:${POSTGRES_PASSWORD}@127.0.0.1:5432/shop?sslmode=require' },
    storage: { url: 's3://lake/silver' },
    kafka: {
      tls: { ca: '${KAFKA_CA_FILE}', cert: '${KAFKA_CERT_FILE}', key: '${KAFKA_KEY_FILE}' },
      sasl: { mechanism: 'scram-sha-512', username: '${KAFKA_USERNAME}', password: '${KAFKA_PASSWORD}' },
    },
  });
  expect(report.variables).toHaveLength(6);
  for (const name of report.variables) expect(report.todo.join()).toContain(`Set ${name} `);
});

test('each option is used, or listed as tuning or as not understood', async () => {
  const { report } = await draft(`SET 'parallelism.default' = '2'; SET table.exec.novel = on;
    ${cdc('a', COLUMNS, { 'slot.name': 'x', 'debezium.novel': 'x' })}${hudi('b', COLUMNS, { 'write.tasks': 4 })}
    ${cdc('unused', COLUMNS, { connector: 'datagen' })}${COPY}`);
  expect(report.dropped).toEqual([
    { of: 'SET', options: ['parallelism.default'] },
    { of: 'b', options: ['write.tasks'] },
    { of: 'a', options: ['slot.name'] },
  ]);
  expect(report.unknown).toEqual([
    { of: 'SET', options: ['table.exec.novel'] },
    { of: 'a', options: ['debezium.novel'] },
  ]);
  expect(report.changes.join()).toContain('unused is left out');
  expect(report.todo.join()).toContain('refuses a folder that Flink wrote');
});

test.each([
  ["SET 'execution.checkpointing.interval' = '90 s'", '90s'],
  ['SET execution.checkpointing.interval=3min', '3m'],
  ["SET 'execution.checkpointing.interval' = '1500'", '1.5s'],
  ['SET execution.checkpointing.interval = 100ms', '1s'],
])('%s gives the checkpoint %s', async (set, checkpoint) => {
  expect((await draft(`${set};${cdc('a', COLUMNS)}${hudi('b', COLUMNS)}${COPY}`)).config.checkpoint).toBe(checkpoint);
});

test.each([
  ['s3a://lake/silver/orders_v2/', 's3://lake/silver', 'orders_v2'],
  ['s3://lake/orders', 's3://lake', 'orders'],
  ['s3a://lake', 's3://lake', 'b'],
  ['s3a://lake/x/enriched-orders', 's3://lake/x', 'b'],
  ['file:///data/lake/orders', '/data/lake', 'orders'],
  ['orders', './lake', 'orders'],
  ['hdfs://namenode/lake/orders', '${LAKE_URL}', 'orders'],
])('the path %s gives %s and %s', async (path, url, name) => {
  const { config, report } = await draft(cdc('a', COLUMNS) + hudi('b', COLUMNS, { path }) + COPY);
  expect([config.storage.url, report.tables]).toEqual([url, [name]]);
});

test("Hudi's options give the key and the partitions, and a column of data stays although it was the precombine field", async () => {
  const options = {
    'hoodie.datasource.write.recordkey.field': 'id, s',
    'hoodie.datasource.write.partitionpath.field': 's',
    'precombine.field': 'operation_ts',
  };
  const { config, files } =
    await draft(`${cdc('a', COLUMNS)}${hudi('b', 'id INT, s STRING, operation_ts BIGINT', options)}
    INSERT INTO b SELECT *, id FROM a`);
  expect(config.tables.b).toEqual({
    file: 'tables/b.sql',
    key: ['id', 's'],
    partition_by: ['s'],
    precombine: 'operation_ts_2',
  });
  expect(files.get('tables/b.sql')).toContain('cast(a.id as bigint) as operation_ts');
});

test('a precombine field from the time of processing becomes the ordering column', async () => {
  const { config, files } = await draft(`${cdc('a', COLUMNS)}${hudi('b', `ts TIMESTAMP(3), ${COLUMNS}`)}
    INSERT INTO b SELECT PROCTIME(), * FROM a`);
  expect(config.tables.b.precombine).toBe('ts');
  expect(files.get('tables/b.sql')).toMatch(/select\s+a\.id,\s+a\.s\s+from a\n$/);
});

test("Kafka's start mode, group and handling of errors carry over", async () => {
  expect((await streamWith({ 'scan.startup.mode': 'latest-offset' })).config.topics.a.start).toBe('latest');
  const options = { 'scan.startup.mode': undefined, 'properties.group.id': 'old', 'json.ignore-parse-errors': 'true' };
  const { config, report } = await streamWith(options, {});
  expect(config.streams.b).toEqual({ file: 'streams/b.sql', group: 'old', dead_letter: 'a.dead' });
  expect(report.todo.join()).toMatch(/Create the topic a\.dead.*Stop the Flink job/);
});

test('LIKE takes what it is told to, and two INSERTs into a topic are two streams', async () => {
  const { config } = await draft(`USE shop; ${kafka('a', 'id INT, twice AS id * 2')}
    CREATE TABLE shop.b (s STRING) WITH ('topic' = 'out') LIKE a (EXCLUDING GENERATED OVERWRITING OPTIONS);
    BEGIN STATEMENT SET; INSERT INTO b SELECT twice, 'x' FROM a; INSERT INTO b (s) SELECT 'y' FROM a; END`);
  expect(config.topics).toMatchObject({ b: { topic: 'out' }, b_2: { topic: 'out' } });
  expect(Object.keys(config.streams)).toEqual(['b', 'b_2']);
});

async function importInto(folder: string, ...texts: string[]) {
  const paths = texts.map((_, index) => join(folder, `My Job ${index}.sql`));
  for (const [index, path] of paths.entries()) await writeFile(path, texts[index]!);
  return importJob(paths, { config: join(folder, 'new/lakejoin.yaml') }, new AbortController().signal);
}

test('files with a byte order mark and CRLF give a config that loads, with ${ as text', async () => {
  const folder = await temporaryFolder();
  const tables = kafka('a', 'r ROW<`${A}` INT>') + hudi('b', COLUMNS, { path: '/lake/${B}/b' });
  await importInto(folder, "\uFEFF-- A\r\nINSERT INTO b\r\nSELECT r.`${A}`, '${C}' FROM a", tables);
  const config = await loadConfig(join(folder, 'new/lakejoin.yaml'), {});
  expect(config).toMatchObject({
    name: 'my_job_0',
    storage: { path: '/lake/${B}' },
    topics: [{ columns: { r: 'STRUCT("${A}" INTEGER)' } }],
    topicTables: [{ orderBy: '_same_rank', query: expect.stringContaining("'${C}'") }],
  });
});

test('it overwrites nothing, and leaves nothing if it fails', async () => {
  const folder = await temporaryFolder();
  const job = `${cdc('a', COLUMNS)}${hudi('b', COLUMNS)}${COPY}${kafka('c', 'id INT')}${kafka('d', 'id INT')}INSERT INTO d SELECT * FROM c`;
  await mkdir(join(folder, 'new'));
  await writeFile(join(folder, 'new/streams'), 'mine');
  await expect(importInto(folder, job)).rejects.toThrow('d.sql cannot be written');
  await expect(importInto(folder, job, '\n\nnonsense')).rejects.toThrow('My Job 1.sql:3: ');
  expect(await readdir(join(folder, 'new'))).toEqual(['streams']);

  await mkdir(join(folder, 'new/tables'));
  await writeFile(join(folder, 'new/tables/b.sql'), 'mine');
  await expect(importInto(folder, job)).rejects.toThrow('b.sql exists already');
  expect(await readFile(join(folder, 'new/tables/b.sql'), 'utf8')).toBe('mine');
  expect(await readdir(join(folder, 'new'))).toEqual(['streams', 'tables']);
});
