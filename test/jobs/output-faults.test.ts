/** A run on S3 that dies, is overtaken, or cannot reach its catalog. */
import { expect, onTestFinished, test } from 'vitest';
import { Child } from '../../src/demo/child.js';
import { CLI_FILE } from '../../src/demo/cli.js';
import { tendTables } from '../../src/jobs/output/upkeep.js';
import { FaultyS3, type Match } from '../support/faulty-s3.js';
import { TestGlue } from '../support/glue.js';
import { readWithHudiRs } from '../support/hudi-rs.js';
import { createBucket } from '../support/minio.js';
import { DAILY, MEMORY_BYTES, OutputRig } from './output-rig.js';

const [MAY_28, MAY_29] = ['2026-05-28', '2026-05-29'];
const giving = (n: number) => ({ ...DAILY, query: `select ${n} as n` });
const decision = (table: string): Match => ({
  operation: 'swap',
  key: new RegExp(`\\.${table}/head`),
  where: ({ body }) => body!.includes('"staging"'),
  times: 1,
});
const completion = (table: string): Match => ({ operation: 'copy', key: new RegExp(`/${table}/.*commit$`), times: 1 });

test('a run that dies leaves the old rows or the new, and whoever comes next finishes what was decided', async () => {
  const minio = await createBucket();
  const s3 = await FaultyS3.start(minio);
  const tables = ['undecided', 'decided', 'first_time', 'paused'];
  const jobs = (n: number) => Object.fromEntries(tables.map((name) => [name, giving(n)]));
  const url = `s3://${minio.bucket}/lake`;
  const rig = await OutputRig.create(jobs(1), { storage: { url, endpoint: s3.endpoint } });
  const read = async (table: string) =>
    (await readWithHudiRs(`${url}/${table}`, { minio })).map(({ day, n }) => `${day} ${n}`).sort();
  for (const table of tables) await rig.run(MAY_28, {}, table);

  await rig.configure(jobs(2));
  const stopAt = async (match: Match, job: string, day: string, signal: NodeJS.Signals) => {
    const rule = s3.hold(match);
    const child = new Child(process.execPath, [CLI_FILE, 'backfill', job, '--from', day], { cwd: rig.folder }, job);
    onTestFinished(async () => void (await child.stop('SIGKILL')));
    await rule.reached;
    void child.stop(signal);
    return { rule, child };
  };
  const [undecided, , , paused] = await Promise.all([
    stopAt(decision('undecided'), 'undecided', MAY_28, 'SIGKILL'),
    stopAt(completion('decided'), 'decided', MAY_28, 'SIGKILL'),
    stopAt(completion('first_time'), 'first_time', MAY_29, 'SIGKILL'),
    stopAt(decision('paused'), 'paused', MAY_28, 'SIGSTOP'),
  ]);
  for (const table of tables) expect(await read(table)).toEqual(['28 1']);
  expect(await rig.done('first_time')).toEqual([`${MAY_28}..${MAY_29}`]);
  expect(await rig.done('decided')).toEqual([`${MAY_28}..${MAY_29}`]);

  await rig.configure(jobs(3));
  const tend = (table: string) => {
    const config = { ...rig.config, jobs: rig.config.jobs.filter(({ name }) => name === table) };
    return tendTables({ ...rig.host, config }, rig.store, MEMORY_BYTES);
  };
  const [again] = await Promise.all([
    rig.run(MAY_29, { unlessDone: true }, 'first_time'),
    rig.run(MAY_29, {}, 'paused'),
    tend('undecided'),
    tend('decided'),
  ]);
  undecided.rule.release();
  paused.rule.release();
  expect(await paused.child.stop('SIGCONT'), paused.child.output).toBe(0);

  expect(again).toBeUndefined();
  expect(await Promise.all(tables.map(read))).toEqual([['28 1'], ['28 2'], ['28 1', '29 2'], ['28 2', '29 3']]);
  expect(await rig.done('first_time')).toEqual([`${MAY_28}..2026-05-30`]);
  expect((await rig.store.list('.lakejoin/')).filter(({ key }) => !key.endsWith('/head.json'))).toEqual([]);
  expect(rig.warnings).toEqual([]);
});

test('upkeep brings the catalog up to date and deletes what `retain` no longer keeps, and otherwise only looks', async () => {
  const [minio, glue] = await Promise.all([createBucket(), TestGlue.start()]);
  const s3 = await FaultyS3.start(minio);
  const job = { ...giving(1), params: { into: 't' }, into: '$into' };
  const storage = { url: `s3://${minio.bucket}/lake`, endpoint: s3.endpoint };
  const rig = await OutputRig.create({ t: job }, { storage, catalog: glue.config });
  const partitions = async () => (await glue.partitions('t_rt')).map(({ Values }) => Values!.join('-')).sort();
  const tend = () => tendTables(rig.host, rig.store, MEMORY_BYTES);
  await rig.run(MAY_28);
  expect(await partitions()).toEqual(['2026-5-28']);
  await rig.run(MAY_28, { overrides: { into: 'scratch' } });
  await expect(glue.table('scratch_rt')).rejects.toThrow();

  await rig.run(MAY_28);
  glue.fault = () => ({ status: 400, type: 'AccessDeniedException' });
  expect((await rig.run(MAY_29))!.catalogError).toBeDefined();
  glue.fault = () => undefined;
  await tend();
  expect(await partitions()).toEqual(['2026-5-28', '2026-5-29']);

  s3.requests.length = 0;
  await tend();
  expect(s3.requests.map(({ operation }) => operation)).toEqual(['get']);
  expect(await rig.files('t')).toHaveLength(3);
  await rig.configure({ t: job }, { retain: '1s' });
  await expect.poll(() => tend().then(() => rig.files('t')), { timeout: 20_000, interval: 500 }).toHaveLength(2);
});
