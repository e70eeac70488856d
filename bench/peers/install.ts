/** The JVM peers' programs, at pinned versions. */
import { join } from 'node:path';
import { javaOfVersion } from '../../scripts/tools.js';
import { mavenJar, pythonPackage } from '../../test/support/engines/install.js';

const S3A = ['org.apache.hadoop:hadoop-aws:3.3.4', 'com.amazonaws:aws-java-sdk-bundle:1.12.262'];

const FLINKS = {
  flink: {
    version: '1.16.1',
    java: 11,
    jars: [
      'com.ververica:flink-sql-connector-postgres-cdc:2.4.1',
      'org.apache.hudi:hudi-flink1.16-bundle:0.13.1',
      'org.apache.hadoop:hadoop-client-api:3.3.4',
      'org.apache.hadoop:hadoop-client-runtime:3.3.4',
      'commons-logging:commons-logging:1.1.3',
      ...S3A,
    ],
  },
  'flink-to-nowhere': {
    version: '1.20.3',
    java: 17,
    jars: ['org.apache.flink:flink-sql-connector-postgres-cdc:3.5.0'],
  },
  'flink-kafka': {
    version: '1.20.3',
    java: 17,
    jars: [
      'org.apache.flink:flink-connector-kafka:3.4.0-1.20',
      'org.apache.kafka:kafka-clients:3.4.0',
      ...['core', 'databind', 'annotations'].map((it) => `com.fasterxml.jackson.core:jackson-${it}:2.15.2`),
    ],
  },
} as const;

export type FlinkName = keyof typeof FLINKS;

export async function installFlink(name: FlinkName): Promise<{ javaBin: string; classPath: string[] }> {
  const { version, java, jars } = FLINKS[name];
  // Maven has no flink-dist, and this package of Flink's has it.
  const libraries = join(await pythonPackage('apache-flink-libraries', version), 'pyflink', 'lib', '*');
  return { javaBin: await javaOfVersion(java), classPath: [libraries, ...(await installJars(jars))] };
}

/** Hudi 0.15 writes table version 6, so its compactor needs no upgrade of the table. */
export async function installSpark(): Promise<{ javaBin: string; packages: string; jars: string[] }> {
  return {
    javaBin: await javaOfVersion(17),
    packages: await pythonPackage('pyspark', '3.5.10'),
    jars: await installJars(['org.apache.hudi:hudi-spark3.5-bundle_2.12:0.15.0', ...S3A]),
  };
}

async function installJars(coordinates: readonly string[]): Promise<string[]> {
  const jars: string[] = [];
  for (const jar of coordinates) jars.push(await mavenJar(...(jar.split(':') as [string, string, string])));
  return jars;
}
