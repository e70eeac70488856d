/** The command line and the environment of `spark-submit`. */
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Config } from '../../config/config.js';
import { storageOf } from '../../config/tables.js';
import { LakejoinError } from '../../errors.js';
import { createCensor } from '../../functions/secrets.js';

export interface Submission {
  readonly args: string[];
  readonly env: NodeJS.ProcessEnv;
  /** The values of the settings that are kept off the command line. */
  readonly secrets: string[];
}

type Settings = Record<string, string>;

/** The class behind `spark-sql`. With it Spark needs no program of ours. */
const SQL_SHELL = ['--class', 'org.apache.spark.sql.hive.thriftserver.SparkSQLCLIDriver', 'spark-internal'];

/** What the result's meaning depends on. */
const FIXED: Settings = {
  'spark.sql.variable.substitute': 'false',
  'spark.sql.parser.escapedStringLiterals': 'false',
  'spark.sql.session.timeZone': 'UTC',
  'spark.sql.sources.partitionColumnTypeInference.enabled': 'false',
  'spark.sql.files.ignoreMissingFiles': 'false',
  'spark.sql.parquet.outputTimestampType': 'TIMESTAMP_MICROS',
  'spark.sql.parquet.datetimeRebaseModeInWrite': 'CORRECTED',
  'spark.hadoop.mapreduce.fileoutputcommitter.marksuccessfuljobs': 'true',
  'spark.submit.deployMode': 'client',
};

/** Spark's own default for `spark.redaction.regex`, and more. */
const SECRET_NAME = /secret|password|token|(?:access|account|api|encryption|private)[._-]?key/i;
/** Such a setting says where a secret is, or how it is got. */
const NO_SECRET_NAME = /(?:file|path|provider|enabled|secretKeyRef\.\w+|kubernetes\.\w+\.secrets\..+|pullSecrets)$/i;

/** These are read before the driver's JVM has its system properties. */
const LAUNCH_SETTING = /^spark\.(?:master|jars|files|driver\.(?:extra|default))/;

/** `folder` is local, and takes what Spark would leave in the working directory. */
export function submissionOf(config: Config, title: string, folder: string, script: string): Submission {
  checkSparkOptions(config);
  const { conf, args } = config.spark;
  const defaults = {
    'spark.app.name': `lakejoin ${config.name} ${title}`,
    'spark.sql.catalogImplementation': 'in-memory',
    'spark.sql.warehouse.dir': pathToFileURL(join(folder, 'warehouse')).href,
    'spark.serializer': 'org.apache.spark.serializer.KryoSerializer',
    'spark.sql.parquet.datetimeRebaseModeInRead': 'CORRECTED',
    ...s3aSettings(config),
  };
  const hidden = Object.entries(conf).filter(isSecret);
  const shown = Object.entries(conf).filter((setting) => !isSecret(setting));
  // A folder is only on this machine, whatever master Spark's own configuration names.
  const master = config.spark.master ?? (storageOf(config).kind === 'folder' && !masterIn(config) && 'local[*]');
  const { JAVA_TOOL_OPTIONS = '', SPARK_SUBMIT_OPTS = '' } = process.env;
  return {
    // The last value of a setting counts.
    args: [
      ...confOptions([...Object.entries(defaults), ...shown]),
      ...args,
      ...confOptions(Object.entries(FIXED)),
      ...(master ? ['--master', master] : []),
      ...[...SQL_SHELL, '-f', script],
    ],
    env: {
      ...process.env,
      TZ: 'UTC',
      // spark-sql reads its file in the default encoding.
      SPARK_SUBMIT_OPTS: `${SPARK_SUBMIT_OPTS} -Dfile.encoding=UTF-8`,
      // The JVM reads this one itself, so no command line has it. Spark takes its settings from system properties too.
      ...(hidden.length > 0 && { JAVA_TOOL_OPTIONS: [JAVA_TOOL_OPTIONS, ...hidden.map(systemProperty)].join(' ') }),
    },
    secrets: hidden.map(([, value]) => value),
  };
}

export function checkSparkOptions(config: Config): void {
  const { conf, args, master = '' } = config.spark;
  const words = wordsOf(args);
  if ([master, ...words].some((word) => isSecret([/^([^=]*)=/.exec(word)?.[1] ?? '', word]))) {
    const remedy = 'Give it as a setting under spark.conf, whose secrets stay off the command line.';
    refuse('spark.args or spark.master holds a secret, which every user of this machine could read.', remedy);
  }
  const early = Object.entries(conf).find((setting) => LAUNCH_SETTING.test(setting[0]) && isSecret(setting));
  if (early) {
    const remedy = "Set it in Spark's own spark-defaults.conf, or give the secret in an environment variable.";
    refuse(`Spark's setting ${early[0]} holds a secret, and can only be given on the command line.`, remedy);
  }
  const settings = [...Object.entries(conf).map((setting) => setting.join('=')), ...words];
  for (const [name, value] of Object.entries(FIXED)) {
    if (!settings.some((it) => it.startsWith(`${name}=`) && it !== `${name}=${value}`)) continue;
    refuse(`Spark's setting ${name} must be ${value} for lakejoin's jobs.`, 'Remove it from the section `spark`.');
  }
  const stranger = Object.keys(conf).find((name) => !name.startsWith('spark.'));
  if (stranger) {
    refuse(
      `Spark would ignore the setting ${stranger}.`,
      "Begin its name with spark., or one of Hadoop's with spark.hadoop.",
    );
  }
  if (words.includes('--class') || valueAfter(words, '--deploy-mode') === 'cluster') {
    const remedy = "Remove it. Spark's SQL shell is the driver, and runs beside lakejoin.";
    refuse('spark.args has --class or --deploy-mode cluster.', remedy);
  }
  if (storageOf(config).kind === 'folder' && !/^local(?:$|[[-])/.test(masterIn(config) ?? 'local')) {
    const remedy = 'Keep the lake at an s3:// URL, or set spark.master to local[*].';
    refuse("The lake is a folder on this machine, which a cluster's executors cannot reach.", remedy);
  }
}

function masterIn({ spark: { master, conf, args } }: Config): string | undefined {
  const words = wordsOf(args);
  const inArgs = words.findLast((word) => word.startsWith('spark.master='))?.slice('spark.master='.length);
  return master ?? valueAfter(words, '--master') ?? inArgs ?? conf['spark.master'];
}

/** Splits `--option=value` in two. */
function wordsOf(args: readonly string[]): string[] {
  return args.flatMap((arg) => /^(--[^=]+)=(.*)$/s.exec(arg)?.slice(1) ?? arg);
}

function valueAfter(words: readonly string[], option: string): string | undefined {
  return words.includes(option) ? words[words.lastIndexOf(option) + 1] : undefined;
}

/** Spark takes the credentials from the AWS_ variables, and hands them to its executors. */
function s3aSettings(config: Config): Settings {
  const locations = [storageOf(config), ...config.datasets.map(({ location }) => location)];
  const location = locations.find((it) => it.kind === 's3');
  if (!location) return {};
  const { AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL, AWS_REGION } = process.env;
  const endpoint = location.endpoint ?? (AWS_ENDPOINT_URL_S3 || AWS_ENDPOINT_URL);
  const region = location.region ?? (AWS_REGION || (endpoint && 'us-east-1'));
  return {
    ...(endpoint && { 'spark.hadoop.fs.s3a.endpoint': endpoint, 'spark.hadoop.fs.s3a.path.style.access': 'true' }),
    ...(region && { 'spark.hadoop.fs.s3a.endpoint.region': region }),
  };
}

function isSecret([name, value]: readonly [string, string]): boolean {
  if (SECRET_NAME.test(name) && !NO_SECRET_NAME.test(name)) return true;
  // A password such as `postgres` is also a part of innocent paths, so a variable's value must match whole.
  return createCensor({})(value, Infinity) !== value || createCensor(process.env)(value, Infinity) === '***';
}

function confOptions(settings: readonly (readonly [string, string])[]): string[] {
  return settings.flatMap(([name, value]) => ['--conf', `${name}=${value}`]);
}

/** The JVM knows two kinds of quote, and no escapes. */
function systemProperty([name, value]: readonly [string, string]): string {
  return `"-D${`${name}=${value}`.replaceAll('"', `"'"'"`)}"`;
}

function refuse(message: string, remedy: string): never {
  throw new LakejoinError('config', message, remedy, { summary: message });
}
