/** Tells from what Spark printed why it failed. */
import { codeOf, type ErrorKind, LakejoinError } from '../../errors.js';

const ADD_JARS = 'Add its jar to spark.jars under spark.conf, or name it in spark.jars.packages';

/** The first that matches counts. */
const CAUSES: readonly (readonly [sign: RegExp, kind: ErrorKind, summary: string, remedy: string])[] = [
  [
    /Failed to load (?:main )?class \S*SparkSQLCLIDriver/,
    'config',
    'This build of Spark has no spark-sql.',
    "Point spark.submit at a build with Hive support, such as Apache's download or PyPI's pyspark.",
  ],
  [
    /JAVA_HOME is not set|bin\/java: No such file/,
    'config',
    'spark-submit found no Java.',
    'Install the Java that your Spark needs, and put it on PATH or set JAVA_HOME.',
  ],
  [
    /(?:DATA_SOURCE_NOT_FOUND|CANNOT_LOAD_FUNCTION_CLASS).*org\.apache\.hudi/,
    'config',
    "Spark lacks Hudi's bundle, which reads the lake's tables.",
    `${ADD_JARS}: for Spark 3.5, org.apache.hudi:hudi-spark3.5-bundle_2.12:0.15.0.`,
  ],
  [
    /(?:ClassNotFound|NoClassDefFound|CANNOT_LOAD_FUNCTION_CLASS).*(?:fs.s3a|amazonaws|awssdk)/,
    'config',
    'Spark lacks hadoop-aws or the AWS SDK, which reach S3.',
    `${ADD_JARS}, in the version of Spark's Hadoop: for Spark 3.5, org.apache.hadoop:hadoop-aws:3.3.4. It needs aws-java-sdk-bundle.`,
  ],
  [
    /NoAuthWithAWSException|nio\.file\.AccessDeniedException: s3a/,
    'unavailable',
    'Spark was not let into the bucket.',
    'Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or spark.hadoop.fs.s3a.aws.credentials.provider under spark.conf.',
  ],
  [
    /ParquetDecodingException: Invalid bit-packed run/,
    'config',
    "Spark's vectorized reader refused a short page of a Parquet file, as it does with DuckDB's.",
    'Set spark.sql.parquet.enableVectorizedReader to false under spark.conf.',
  ],
  [
    /OutOfMemoryError/,
    'unavailable',
    'Spark ran out of memory.',
    'Raise --driver-memory or --executor-memory under spark.args.',
  ],
  [
    /^\[(?!PATH_NOT_FOUND|TASK_|FAILED_READ)[A-Z_.]{6,}\] |^Error in query|AnalysisException|SparkArithmeticException/,
    'config',
    "Spark refused the job's query.",
    "Correct the query. With engine: spark it is in Spark's dialect.",
  ],
];

const COMPLAINT = /^\S*(?:Exception|Error)\b|^Exception in thread|^Error:| ERROR /;
const QUOTED_CHARACTERS = 1000;
const KEPT_LINES = 20;

/** Keeps the little of Spark's output that may explain a failure. */
export class Evidence {
  /** Without the frames of stacks. */
  readonly lastLines: string[] = [];
  readonly #signs = new Map<RegExp, string>();
  #complaint = '';

  /** The line must be censored. */
  add(line: string): void {
    if (/^\t|^\s*$/.test(line)) return;
    const kept = line.slice(0, QUOTED_CHARACTERS);
    for (const [sign] of CAUSES) if (!this.#signs.has(sign) && sign.test(line)) this.#signs.set(sign, kept);
    if (COMPLAINT.test(line)) this.#complaint = kept;
    if (this.lastLines.push(kept) > KEPT_LINES) this.lastLines.shift();
  }

  /** `how` is such as "exited with code 1". */
  failure(how: string): LakejoinError {
    const [sign, kind, summary, remedy] = CAUSES.find(([sign]) => this.#signs.has(sign)) ?? [
      undefined,
      'unavailable',
      `spark-submit ${how}.`,
      'Check spark.master, spark.conf and spark.args, and the cluster. The log has the last lines that Spark printed.',
    ];
    const words = sign ? this.#signs.get(sign) : this.#complaint || this.lastLines.at(-1);
    return new LakejoinError(kind, words ? `${summary} It said: ${words}` : summary, remedy, { summary });
  }
}

export function unstarted(submit: string, cause: unknown): LakejoinError {
  const code = codeOf(cause);
  const fault = code === 'ENOENT' ? 'was not found' : `could not be started (${code})`;
  const remedy = 'Install Spark 3.5, and put its bin folder on PATH or set spark.submit to the path of spark-submit.';
  return new LakejoinError('config', `${submit} ${fault}.`, remedy, { cause, summary: `spark-submit ${fault}.` });
}
