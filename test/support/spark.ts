import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Driver, type ReadOptions, type Row } from './engines/driver.js';
import { mavenJar, pythonPackage, requireProgram } from './engines/install.js';

/** Spark 3.5 with a Hudi bundle, in one local JVM. */
export class Spark {
  private constructor(
    private readonly driver: Driver,
    private readonly scratch: string,
  ) {}

  static async start(hudiVersion: string, timeZone: string): Promise<Spark> {
    requireProgram('java');
    const [packages, jar] = await Promise.all([
      pythonPackage('pyspark', '3.5.10'),
      mavenJar('org.apache.hudi', 'hudi-spark3.5-bundle_2.12', hudiVersion),
    ]);
    const scratch = await mkdtemp(join(tmpdir(), 'lakejoin-spark-'));
    const env = { SPARK_HOME: join(packages, 'pyspark'), SPARK_LOCAL_IP: '127.0.0.1' };
    return new Spark(new Driver('spark.py', packages, [jar, timeZone, scratch], env), scratch);
  }

  /** The rows of the Hudi table in a folder, in no order. */
  read(url: string, options: ReadOptions = {}): Promise<Row[]> {
    return this.driver.call('read', { url, ...options });
  }

  readParquet(file: string): Promise<Row[]> {
    return this.driver.call('read_parquet', { file });
  }

  /** Writes the result of a Spark SQL query to a Hudi table, as one commit. */
  write(url: string, sql: string, options: Record<string, string>): Promise<void> {
    return this.driver.call('write', { url, sql, options });
  }

  /** From here on the session has Hudi's SQL extensions and a Hive metastore, as a cluster's would. */
  useMetastore(): Promise<void> {
    return this.driver.call('use_metastore', {});
  }

  /** Gives the statement's rows, without the `_hoodie_*` columns. */
  sql(statement: string): Promise<Row[]> {
    return this.driver.call('sql', { statement });
  }

  /** Has the Hive that Spark ships parse and run a statement, against the same metastore. Gives its lines of output. */
  hive(statement: string): Promise<string[]> {
    return this.driver.call('hive', { statement });
  }

  /** Runs Hudi's own sync to the metastore. The options are those under `hoodie.datasource.hive_sync`. */
  hiveSync(url: string, options: Record<string, string>): Promise<void> {
    return this.driver.call('hive_sync', { url, options });
  }

  async close(): Promise<void> {
    await this.driver.close();
    await rm(this.scratch, { recursive: true, force: true });
  }
}
