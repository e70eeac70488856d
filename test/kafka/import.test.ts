import { once } from 'node:events';
import { cp, mkdir, readFile, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { parse, parseNumberAndBigInt } from 'lossless-json';
import { expect, onTestFinished, test } from 'vitest';
import { isHidden, serve } from '../../examples/wiki-enrichment/api.mjs';
import { loadConfig } from '../../src/config/load.js';
import { Cli } from '../../src/demo/cli.js';
import { execute } from '../../src/demo/programs.js';
import { temporaryFolder } from '../support/folder.js';
import { brokers, newName, openJudge } from '../support/kafka.js';
import { queryLake } from '../support/pipeline.js';

const EXAMPLE = new URL('../../examples/wiki-enrichment/', import.meta.url);

async function importJob(job: string, env: NodeJS.ProcessEnv = {}) {
  const folder = await temporaryFolder();
  await writeFile(join(folder, 'job.sql'), job.replaceAll('127.0.0.1:9092', brokers().join()));
  const cli = new Cli(folder, env);
  const printed = await cli.run('import-flink', 'job.sql', '--name', newName());
  await mkdir(join(folder, 'functions'));
  return { folder, cli, printed };
}

test('the wiki job, imported, writes what the example does', async () => {
  const [example, judge, name] = [await temporaryFolder(), await openJudge(), newName()];
  const [input, output, dead, imported] = [
    'page_change',
    'page_content_change',
    'page_content_change.dead',
    'imported',
  ].map((it) => `${name}.${it}`);
  for (const topic of [input, output, dead, imported]) await judge.createTopic(2, {}, { topic });
  await cp(EXAMPLE, example, { recursive: true });
  const renamed = async (file: string) => (await readFile(join(example, file), 'utf8')).replace(/\bwiki\b/g, name);
  await writeFile(join(example, 'lakejoin.yaml'), await renamed('lakejoin.yaml'));
  const api = createServer(serve);
  await once(api.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void api.close());
  const env = { KAFKA_BROKERS: brokers().join(), WIKI_API: `http://127.0.0.1:${(api.address() as AddressInfo).port}` };
  const { stdout } = await execute(process.execPath, ['events.mjs', '300'], { cwd: example, maxBuffer: Infinity });
  const events = stdout
    .trimEnd()
    .split('\n')
    .map((line) => line.split('\t'));
  // The Flink job has no dead letters, so it gets no event for which the API fails.
  const messages = events
    .map(([key, value]) => ({ key, value: value! }))
    .filter(({ value }) => !isHidden(JSON.parse(value).revision.rev_id));
  await judge.produce(input!, messages);

  const { folder, cli, printed } = await importJob((await renamed('job.flink.sql')).replace(output!, imported!), env);

  expect(printed).toContain('Write ./functions/with_bodies.mjs');
  expect(printed).not.toContain('NOT UNDERSTOOD');
  await expect(cli.run('run', '--once')).rejects.toThrow('with_bodies');
  await cp(join(example, 'enrich.mjs'), join(folder, 'functions/with_bodies.mjs'));
  await Promise.all([cli.run('run', '--once'), new Cli(example, env).run('run', '--once')]);
  const read = async (topic: string) =>
    (await judge.read(topic)).map(({ partition, key, value }) => ({
      partition,
      key,
      event: parse(value!, undefined, parseNumberAndBigInt),
    }));
  const expected = await read(output!);
  expect(expected.length).toBeGreaterThan(280);
  expect(await read(imported!)).toEqual(expected);
});

test("a stream and a table get the sink's names and types at every depth, and Flink's JSON", async () => {
  const judge = await openJudge();
  const [clicks, sales] = [await judge.createTopic(1), await judge.createTopic(1)];
  const first = {
    id: 1,
    user: { name: 'ann', seen: '2024-02-29 13:04:05.1239' },
    metadata: { a: { n: 2 }, b: null },
    items: [
      { sku: 'a1', price: 1.99 },
      { sku: 'z', price: 5 },
      { sku: 'b', price: 0 },
    ],
    token: 'AP8=',
    größe: 7,
    clicked: '2024-02-29 13:04:05Z',
  };
  const older = { user: { name: 'ann', seen: '2020-01-01 00:00:00' }, größe: 100 };
  const nameless = { id: 5, items: [{ sku: 'c', price: 2 }] };
  await judge.produce(
    clicks,
    [first, older, nameless].map((it) => ({ value: JSON.stringify(it) })),
  );
  const job = await readFile(new URL('../flink/jobs/every-feature.sql', import.meta.url), 'utf8');
  const { folder, cli } = await importJob(job.replace("'clicks'", `'${clicks}'`).replace("'sales'", `'${sales}'`));
  await writeFile(join(folder, 'functions/locate_ip.mjs'), 'export default (name) => name && `land of ${name}`;');

  await cli.run('run', '--once');

  const nothing = { buyer: null, counts: null, token: null, clicked: null, country: null, note: null };
  expect((await judge.read(sales)).map(({ value }) => JSON.parse(value!))).toEqual([
    {
      click: 2,
      buyer: { login: 'ann', at: '2024-02-29 13:04:05.123' },
      counts: { a: { total: 2 }, b: null },
      line: { code: 'a1', amounts: { cents: 199, label: '${HOME}\\a1' } },
      token: 'AP8=',
      clicked: '2024-02-29 13:04:05Z',
      country: 'land of ann',
      note: null,
    },
    { ...nothing, click: 6, line: { code: 'c', amounts: { cents: 200, label: '${HOME}\\c' } } },
  ]);
  const config = await loadConfig(join(folder, 'lakejoin.yaml'));
  expect(await queryLake(config, 'select login, half, place, epoch_ms(ts) as ms from latest')).toEqual([
    { login: 'ann', half: 3, place: 0, ms: Date.parse('2024-02-29T13:04:05.123Z') },
  ]);
});
