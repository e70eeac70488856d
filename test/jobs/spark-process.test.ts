/** The process around Spark. A script stands in for spark-submit, and prints what Spark 3.5.10 does. */
import { existsSync, readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { Cli } from '../../src/demo/cli.js';
import { Evidence } from '../../src/jobs/spark/failures.js';
import { temporaryFolder } from '../support/folder.js';

const BACKFILL = ['backfill', 'job', '--from', '2026-05-28'];
const STUBBORN = `trap '' TERM; sleep 600 & echo "$$ $!" > pids.new; mv pids.new pids; wait`;

async function cliWith(script: string | undefined, job: object = {}): Promise<Cli> {
  const folder = await temporaryFolder();
  const config = {
    name: 'p',
    storage: { url: './lake' },
    spark: { submit: './spark-submit', conf: { 'spark.authenticate.secret': 'hunter22' } },
    jobs: { job: { engine: 'spark', schedule: '@daily', start: '2026-05-28', query: 'select 1 as one', ...job } },
  };
  await writeFile(join(folder, 'lakejoin.yaml'), stringify(config));
  if (script) await writeFile(join(folder, 'spark-submit'), `#!/bin/sh\n${script}`, { mode: 0o755 });
  return new Cli(folder, { ...process.env, TMPDIR: folder });
}

/** Of the stubborn script and its child. One that nobody has reaped yet is dead too. */
function survivors({ cwd }: Cli): string[] {
  const pids = readFileSync(join(cwd, 'pids'), 'utf8').trim().split(' ');
  return pids.filter((pid) => {
    try {
      return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
    } catch {
      return false;
    }
  });
}

test.each(['SIGTERM', 'SIGKILL'] as const)(
  'spark-submit and its children end when lakejoin gets %s',
  async (signal) => {
    const cli = await cliWith(STUBBORN);
    const lakejoin = cli.start(...BACKFILL);
    onTestFinished(() => void lakejoin.stop('SIGKILL'));
    await lakejoin.waitFor('spark-submit had started', async () => existsSync(join(cli.cwd, 'pids')));
    expect(survivors(cli)).toHaveLength(2);
    await lakejoin.stop(signal);
    await expect.poll(() => survivors(cli), { timeout: 30_000 }).toEqual([]);
  },
);

test("spark-submit is ended at the job's timeout", async () => {
  const cli = await cliWith(STUBBORN, { timeout: '3s' });
  await expect(cli.run(...BACKFILL)).rejects.toThrow(/timeout/);
  await expect.poll(() => survivors(cli), { timeout: 30_000 }).toEqual([]);
});

test('a missing spark-submit is named, with its remedy', async () => {
  await expect((await cliWith(undefined)).run(...BACKFILL)).rejects.toThrow(/was not found.*\n.*spark\.submit/);
});

test('nothing is published if Spark ends well without a result', async () => {
  const cli = await cliWith('exit 0');
  await expect(cli.run(...BACKFILL)).rejects.toThrow('without leaving a whole result');
  expect(existsSync(join(cli.cwd, 'lake/job'))).toBe(false);
});

test('a secret is on no command line and in no file, and is hidden if Spark prints it', async () => {
  const cli = await cliWith(
    'echo "$@" > args; grep -r "hunter2[2]" lakejoin-*/ >> args; echo "Error: $JAVA_TOOL_OPTIONS"; exit 1',
  );
  const { stderr } = await cli.run(...BACKFILL).catch((error) => error);
  expect(stderr).toContain('-Dspark.authenticate.secret=***');
  expect(stderr + readFileSync(join(cli.cwd, 'args'), 'utf8')).not.toContain('hunter22');
});

test.each([
  [
    '[DATA_SOURCE_NOT_FOUND] Failed to find the data source: org.apache.hudi. Please find packages',
    'hudi-spark3.5-bundle',
  ],
  ['java.lang.ClassNotFoundException: Class org.apache.hadoop.fs.s3a.S3AFileSystem not found', 'hadoop-aws'],
  ['java.lang.NoClassDefFoundError: com/amazonaws/AmazonClientException', 'aws-java-sdk-bundle'],
  ['JAVA_HOME is not set', 'JAVA_HOME'],
])('the line %s leads to its remedy', (line, words) => {
  const evidence = new Evidence();
  for (const printed of [line, '\tat org.apache.spark.deploy.SparkSubmit.main', 'Shutdown hook called'])
    evidence.add(printed);
  expect(evidence.failure('exited with code 1')).toMatchObject({
    kind: 'config',
    message: expect.stringContaining(line),
    remedy: expect.stringContaining(words),
  });
});
