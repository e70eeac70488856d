/** The job in Spark SQL: as the command that a scheduler would start, and in a session that is up and warm. */
import { readFile, writeFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import type { Defer } from '../../src/demo/interruptible.js';
import { BUCKET } from '../bucket.js';
import type { Sample } from '../engine.js';
import { measure, watch } from '../measure.js';
import { peerDriver } from '../peers/driver.js';
import { localSpark } from '../peers/readers.js';
import { DAY_FOLDER } from './requests.js';
import { DATASET, forTheDay, type JobRig } from './rig.js';

const RESULT = 'spark-result';
const WARM_UPS = 2;

const TUNING = {
  // No metastore is started.
  'spark.sql.catalogImplementation': 'in-memory',
  'spark.sql.extensions': '',
  'spark.sql.shuffle.partitions': '1',
  'spark.sql.parquet.enableNestedColumnVectorizedReader': 'true',
  // Otherwise each seek to a column drops the connection.
  'spark.hadoop.fs.s3a.experimental.input.fadvise': 'random',
};

/** Spark lists only the day's folder, and writes one plain Parquet file. */
async function statements(): Promise<string[]> {
  const query = await readFile(new URL('preview_stats.sql', import.meta.url), 'utf8');
  const root = `s3a://${BUCKET}/${DATASET}`;
  return [
    `create or replace temporary view webrequest using parquet options (path '${root}/${DAY_FOLDER}', basePath '${root}')`,
    `insert overwrite directory 's3a://${BUCKET}/${RESULT}' using parquet\n${forTheDay(query, 'webrequest')}`,
  ];
}

async function tunedSpark(rig: JobRig) {
  const spark = await localSpark(rig.bucket, rig.folder, '4g');
  const jars = spark.settings['spark.driver.extraClassPath']!.split(delimiter).filter((jar) => !jar.includes('hudi'));
  return { ...spark, settings: { ...spark.settings, ...TUNING, 'spark.driver.extraClassPath': jars.join(delimiter) } };
}

export async function sparkSqlCommand(rig: JobRig): Promise<Sample> {
  const { settings, env } = await tunedSpark(rig);
  const [properties, script] = [join(rig.folder, 'spark.conf'), join(rig.folder, 'job.sql')];
  await writeFile(
    properties,
    Object.entries(settings)
      .map((it) => it.join('='))
      .join('\n'),
  );
  await writeFile(script, (await statements()).join(';\n'));
  const program = join(env.SPARK_HOME, 'bin/spark-sql');
  const sample = await rig.bucket.meter(() =>
    measure({ program, args: ['--properties-file', properties, '-f', script], env }),
  );
  await rig.checkFolder('spark', RESULT);
  return sample;
}

/** Gives a function that times the query in one session, which has run it before. */
export async function warmSparkSession(rig: JobRig, defer: Defer): Promise<() => Promise<Sample>> {
  const { settings, env, packages } = await tunedSpark(rig);
  const driver = peerDriver(
    new URL('../peers/spark_peer.py', import.meta.url),
    packages,
    [JSON.stringify(settings)],
    env,
  );
  defer(() => driver.close());
  const [view, insert] = await statements();
  const pid = await driver.call<number>('pid', {});
  await driver.call('sql', { statement: view });
  const run = async (): Promise<Sample> => {
    const sample = await rig.bucket.meter(() => watch(pid, () => driver.call('sql', { statement: insert })));
    await rig.checkFolder('spark', RESULT);
    return sample;
  };
  for (let count = 0; count < WARM_UPS; count++) await run();
  return run;
}
