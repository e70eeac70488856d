#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command, CommanderError, Option } from 'commander';
import { LakejoinError } from '../errors.js';
import type * as Commands from './commands.js';

const { version, description } = createRequire(import.meta.url)('../../package.json') as Record<string, string>;

const program = new Command('lakejoin')
  .description(description!)
  .version(version!)
  .option('-c, --config <file>', 'the config', 'lakejoin.yaml')
  .showHelpAfterError('Run `lakejoin --help` for the commands and their options.')
  .configureHelp({ showGlobalOptions: true })
  .exitOverride();

/** Commands load their modules when they run, which keeps `--help` quick. */
function command(usage: string, summary: string, examples: readonly string[]): Command {
  const name = usage.split(' ')[0] as keyof typeof Commands;
  return program
    .command(usage)
    .description(summary)
    .addHelpText('after', `\nExamples:\n${examples.map((example) => `  lakejoin ${example}`).join('\n')}`)
    .action(async function (this: Command) {
      const run = (await import('./commands.js'))[name] as (options: object, ...args: string[]) => Promise<void>;
      await run(this.optsWithGlobals(), ...this.args);
    });
}

command('run', 'load the tables, then keep them current until stopped', ['run', 'run --once', 'run --rebuild orders'])
  .option('--once', "commit up to the server's present position, and exit")
  .option('--rebuild <table...>', "replace a table's contents in one commit, after a change that Hudi cannot evolve");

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
  .option('--purge', 'also erase replaced files and deleted rows now, whatever `retain` says');

command('verify [table]', 'compare every value in the lake with Postgres', ['verify', 'verify --repair']).option(
  '--repair',
  'put right what differs',
);

command('resync', 'copy from Postgres again, and commit the difference', ['resync']).option(
  '--new-source',
  'accept a database other than the one that the lake was made from',
);

command('check', 'test the config against Postgres and the lake, and say what `run` will do', ['check']);
command('explain [table]', 'show how each table is maintained', ['explain']);
command('teardown', 'drop the slot, the publication and the state, and keep the lake', ['teardown']);
command('demo', 'take a tour on a private Postgres and a temporary folder', ['demo']);

try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = report(error);
}

function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  if (error instanceof LakejoinError) {
    console.error(`lakejoin: ${error.message}\n${error.remedy}`);
    return error.kind === 'config' ? 2 : 1;
  }
  console.error(
    `lakejoin: ${error instanceof Error ? error.stack : String(error)}\nThis is a defect. Please report it.`,
  );
  return 1;
}
