import { mkdir, writeFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Child } from '../../src/demo/child.js';
import { execute } from '../../src/demo/programs.js';
import { type Command, launch } from '../measure.js';
import { JVM_OPTIONS, type Settings } from './flink-sql.js';
import { type FlinkName, installFlink } from './install.js';

export interface FlinkJob {
  readonly folder: string;
  readonly sql: string;
  readonly settings: Settings;
  readonly heapMb: number;
  readonly env?: Command['env'];
}

/** Starts FlinkJob.java. */
export async function launchFlink(name: FlinkName, job: FlinkJob): Promise<{ child: Child; pid: number }> {
  const { folder, heapMb, env } = job;
  const { javaBin, classPath } = await installFlink(name);
  const services = join(folder, 'META-INF', 'services');
  await mkdir(services, { recursive: true });
  await writeFile(join(services, 'org.apache.flink.metrics.reporter.MetricReporterFactory'), 'FlinkJob');
  await writeFile(join(folder, 'job.sql'), job.sql);
  const source = fileURLToPath(new URL('FlinkJob.java', import.meta.url));
  await execute(join(javaBin, 'javac'), ['-proc:none', '-cp', classPath[0]!, '-d', folder, source]);
  const settings = Object.entries(job.settings).map((pair) => pair.join('='));
  return launch(name, {
    program: join(javaBin, 'java'),
    args: [
      ...[...JVM_OPTIONS, `-Xmx${heapMb}m`, `-Djava.io.tmpdir=${folder}`],
      ...['-cp', [folder, ...classPath].join(delimiter), 'FlinkJob', join(folder, 'job.sql'), ...settings],
    ],
    env,
  });
}
