#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command, CommanderError, Option } from 'commander';
import { LakejoinError } from '../errors.js';
import { removeScratchOnSignals } from '../scratch.js';

type Action = (options: object, ...args: string[]) => Promise<void>;

const { version, description } = createRequire(import.meta.url)('../../package.json') as Record<string, string>;

const FIRST_STEPS = `  export DATABASE_URL=postgres://user:password@host/database
  lakejoin init --storage s3://lake/silver
  lakejoin check
  lakejoin run`;

const program = new Command('lakejoin')
  .description(description!)
  .version(version!)
  .option('-c, --config <file>', 'the config', 'lakejoin.yaml')
  .showHelpAfterError('Run `lakejoin --help` for the commands and their options.')
  .configureHelp({ showGlobalOptions: true })
  .addHelpText(
    'after',
    `\nTo start:\n${FIRST_STEPS}\n\n\`lakejoin help <command>\` gives a command's options and examples.`,
  )
  .exitOverride();

let wantsJson = false;

/** Commands load their modules when they run, which keeps `--help` quick. */
function command(usage: string, summary: string, examples: readonly string[]): Command {
  const name = usage.split(' ')[0]!;
  return program
    .command(usage)
    .description(summary)
    .showHelpAfterError(`Run \`lakejoin help ${name}\` for its options and examples.`)
    .addHelpText('after', `\nExamples:\n${examples.map((example) => `  lakejoin ${example}`).join('\n')}`)
    .action(async function (this: Command) {
      wantsJson = this.opts().json === true;
      const actions = (await import(`./commands/${name}.js`)) as Record<string, Action>;
      await actions[name.replace(/-(.)/, (_, letter: string) => letter.toUpperCase())]!(
        this.optsWithGlobals(),
        ...this.args,
      );
    });
}

function json(): Option {
  return new Option('--json', 'print the result as JSON');
}

command('init', "write a config from a database's tables and foreign keys", [
  'init --postgres postgres://me@db.example.com/shop --storage s3://lake/silver',
  'init --name shop --tables orders customers sales.invoices',
  'init --publication analytics --storage s3://lake/silver --endpoint http://127.0.0.1:9000',
])
  .option('--postgres <url>', 'the database (default: DATABASE_URL, or else the PG* variables)')
  .option('--storage <url>', 'where the tables go: s3://bucket/prefix, or a folder', './lake')
  .option('--endpoint <url>', 'the address of a store other than Amazon S3')
  .option('--name <name>', "the pipeline's name (default: the database's)")
  .option('--publication <name>', 'a publication that someone else keeps')
  .option('--tables <table...>', 'only these tables')
  .addOption(json());

command('check', 'test every precondition without changing anything, and say what `run` will do', [
  'check',
  'check --sql > setup.sql',
  'check --offline',
  'check --json',
])
  .addOption(new Option('--offline', 'only what needs no server: names, SQL and dependencies').conflicts('sql'))
  .addOption(new Option('--sql', 'print the statements that an administrator of Postgres must run').conflicts('json'))
  .addOption(json());

command('run', 'load the tables, then keep them current and schedule the jobs until stopped', [
  'run',
  'run --once',
  'run --rebuild orders',
])
  .option('--once', "commit up to the server's present position, run the jobs that are due and ready, and exit")
  .option('--rebuild <table...>', "replace a table's contents in one commit, after a change that Hudi cannot evolve");

command('status', 'show lag, retained WAL and the tables, from storage and Postgres', [
  'status',
  'status --json',
]).addOption(json());

command('query <sql>', 'run DuckDB SQL over the lake tables, from storage alone', [
  `query "select * from enriched_orders where customer_state = 'WA'"`,
  `query --format csv --as-of 2027-01-04T09:00Z "from enriched_orders"`,
])
  .addOption(new Option('--format <format>').choices(['table', 'json', 'csv', 'parquet', 'arrow']).default('table'))
  .option('--as-of <time>', 'read the tables as they were at an instant or a time')
  .option('--since <time>', 'only rows that changed after an instant or a time')
  .option('--read-optimized', 'read base files alone, without their logs');

command('compact [table]', 'merge logs into base files, and clean', ['compact', 'compact enriched_orders --dry-run'])
  .option('--dry-run', 'say what it would do')
  .option('--purge', 'also erase replaced files and deleted rows now, whatever `retain` says')
  .addOption(json());

command('verify [table]', 'compare every value in the lake with Postgres', [
  'verify',
  'verify enriched_orders --json',
  'verify --repair',
])
  .option('--repair', 'put right what differs')
  .addOption(json());

command('resync [tables...]', 'copy from Postgres again, or read the topics of some tables again', [
  'resync',
  'resync --new-source',
  'resync pages',
])
  .option('--new-source', 'accept a database other than the one that the lake was made from')
  .addOption(json());

command('forget <table> <condition>', 'remove kept rows from a table with `deletes: keep`', [
  `forget enriched_orders "customer_id = 7"`,
  `forget enriched_orders "_deleted_at < now() - interval 90 days" --dry-run`,
])
  .option('--dry-run', 'only count them')
  .addOption(json());

command('backfill <job>', "run a job's intervals now, and replace their partitions", [
  'backfill daily_revenue --from 2026-05-28 --to 2026-05-31',
  'backfill daily_revenue --from 2026-05-28 --set destination_table=scratch',
])
  .requiredOption('--from <day>', 'the first day, or a time, in UTC')
  .option('--to <day>', 'the last day, which is included (default: --from)')
  .option('--set <name=value...>', "override the job's parameters")
  .option('--rebuild', 'discard all that the table holds, after a change that Hudi cannot evolve')
  .option('--force', "let a run with --set, or an older snapshot, replace rows of the job's own table")
  .option('--dry-run', 'say what it would run, and whether the inputs are complete')
  .addOption(json());

command('wait <input>', 'wait until a dataset, a table or a job is complete up to a time', [
  'wait enriched_orders --until 2026-05-29',
  'wait webrequest --from 2026-05-28 --until 2026-05-29 --timeout 6h',
])
  .requiredOption('--until <time>', 'the end of the interval, in UTC')
  .option('--from <time>', 'its start, for a dataset or a job')
  .option('--timeout <duration>', 'give up after this long; with 0s, look once')
  .addOption(json());

command('import-flink <file...>', 'write a config and its query files from a Flink SQL job', [
  'import-flink job.sql',
  'import-flink tables.sql inserts.sql --name shop -c shop/lakejoin.yaml',
])
  .option('--name <name>', "the pipeline's name (default: the job's, or the first file's)")
  .addOption(json());

command('ddl [table]', "print the statements that declare the tables in an engine's catalog", [
  'ddl',
  'ddl enriched_orders --engine athena --database silver',
])
  .addOption(new Option('--engine <engine>', '(default: all)').choices(['spark', 'hive', 'athena', 'trino']))
  .option('--database <name>', "the catalog's database (default: that of `catalog`, or the pipeline's name)");

command('explain [table]', 'show how each table is maintained', ['explain', 'explain enriched_orders']);
command('teardown', "drop the slot, lakejoin's own publication and the state, and keep the lake", [
  'teardown',
  'teardown -c old/lakejoin.yaml',
]).addOption(json());
command('demo', 'take a tour on a private Postgres and a temporary folder', ['demo']);

removeScratchOnSignals();
try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = report(error);
}

function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  if (error instanceof LakejoinError) {
    const { kind, message, remedy } = error;
    if (wantsJson) console.log(JSON.stringify({ error: { kind, message, remedy } }));
    console.error(`lakejoin: ${message}\n${remedy}`);
    return kind === 'config' ? 2 : 1;
  }
  console.error(
    `lakejoin: ${error instanceof Error ? error.stack : String(error)}\nThis is a defect. Please report it.`,
  );
  return 1;
}
