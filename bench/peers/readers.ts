/** Spark and hudi-rs on a rig's bucket. Both are timed once they have started. */
import { delimiter, dirname, join } from 'node:path';
import type { Driver } from '../../test/support/engines/driver.js';
import { pythonPackage } from '../../test/support/engines/install.js';
import { BUCKET, type Bucket } from '../bucket.js';
import { checkTable } from '../check.js';
import type { Sample } from '../engine.js';
import { watch } from '../measure.js';
import type { Rig } from '../rig.js';
import { peerDriver } from './driver.js';
import { installSpark } from './install.js';

const COMPACTION_OPTIONS = [
  'hoodie.compact.inline.max.delta.commits=1',
  'hoodie.embed.timeline.server=false',
  'hoodie.metadata.enable=false',
  'hoodie.clean.automatic=false',
  'hoodie.archive.automatic=false',
  'hoodie.parquet.compression.codec=snappy',
].join();

export interface Spark {
  save(path: string, folder: string, queryType?: 'snapshot' | 'read_optimized'): Promise<void>;
  compact(path: string): Promise<Sample>;
}

/** Spark on all cores, reaching nothing but the bucket. */
export async function localSpark(bucket: Bucket, folder: string, heap: string) {
  const { javaBin, packages, jars } = await installSpark();
  const settings: Record<string, string> = {
    'spark.master': 'local[*]',
    'spark.driver.host': '127.0.0.1',
    'spark.driver.memory': heap,
    'spark.driver.extraClassPath': jars.join(delimiter),
    'spark.driver.extraJavaOptions': `-Djava.io.tmpdir=${folder} -XX:+UseParallelGC -Djol.skipHotspotSAAttach=true -Djol.skipDynamicAttach=true`,
    'spark.serializer': 'org.apache.spark.serializer.KryoSerializer',
    'spark.sql.extensions': 'org.apache.spark.sql.hudi.HoodieSparkSessionExtension',
    'spark.sql.warehouse.dir': join(folder, 'warehouse'),
    'spark.sql.parquet.outputTimestampType': 'TIMESTAMP_MICROS',
    'spark.ui.enabled': 'false',
    'spark.ui.showConsoleProgress': 'false',
    ...Object.fromEntries(Object.entries(bucket.s3aSettings).map(([key, value]) => [`spark.hadoop.${key}`, value])),
  };
  const env = {
    ...bucket.access.env,
    JAVA_HOME: dirname(javaBin),
    SPARK_HOME: join(packages, 'pyspark'),
    SPARK_LOCAL_IP: '127.0.0.1',
  };
  return { packages, settings, env };
}

export async function withSpark<Result>(rig: Rig, work: (spark: Spark) => Promise<Result>): Promise<Result> {
  const heap = rig.scenario.orders > 100_000 ? '4g' : '1g';
  const { packages, settings, env } = await localSpark(rig.bucket, rig.folder, heap);
  const driver = startDriver(rig, 'spark_peer.py', packages, [JSON.stringify(settings)], env);
  const url = (path: string): string => `s3a://${BUCKET}/${path}`;
  return work({
    save: (path, folder, queryType = 'snapshot') => driver.call('save', { url: url(path), folder, queryType }),
    compact: (path) => timeCall(rig, driver, 'compact', { url: url(path), options: COMPACTION_OPTIONS }),
  }).finally(() => driver.close());
}

/** Reads a table into Arrow batches, and checks them. */
export async function scanWithHudiRs(rig: Rig, path: string): Promise<Sample> {
  const { endpoint, env } = rig.bucket.access;
  const storage = {
    aws_endpoint: endpoint,
    aws_allow_http: 'true',
    aws_access_key_id: env.AWS_ACCESS_KEY_ID,
    aws_secret_access_key: env.AWS_SECRET_ACCESS_KEY,
    aws_region: env.AWS_REGION,
  };
  const driver = startDriver(rig, 'hudi_rs_peer.py', await pythonPackage('hudi', '0.5.0'));
  try {
    const sample = await timeCall(rig, driver, 'scan', { url: `s3://${BUCKET}/${path}`, storage });
    await checkTable(rig, 'hudi-rs', (folder) => driver.call('save', { folder }));
    return sample;
  } finally {
    await driver.close();
  }
}

function startDriver(rig: Rig, script: string, packages: string, args: string[] = [], env = {}): Driver {
  return peerDriver(new URL(script, import.meta.url), packages, args, { ...rig.bucket.access.env, ...env });
}

async function timeCall(rig: Rig, driver: Driver, name: string, args: object): Promise<Sample> {
  const pid = await driver.call<number>('pid', {});
  return rig.bucket.meter(() => watch(pid, () => driver.call(name, args)));
}
