import { canBeNamed, ddlScript, type Engine } from '../../catalog/ddl.js';
import { mapConcurrently } from '../../concurrency.js';
import { jobTables } from '../../config/tables.js';
import { LakejoinError } from '../../errors.js';
import type { HudiTable } from '../../hudi/table.js';
import { openTable } from '../../pipeline/open-table.js';
import { chooseTables, type GlobalOptions, withContext } from '../environment.js';

export function ddl(options: GlobalOptions & { engine?: Engine; database?: string }, table?: string): Promise<void> {
  return withContext(options, async ({ config, store, log }) => {
    const database = checkedDatabase(options.database ?? config.catalog?.glue ?? config.name);
    const engines = chooseEngines(options.engine, config.storage?.kind === 's3');
    const names = chooseTables(config, table);
    const opened = await mapConcurrently(names, (name) => openTable(store, name));
    const tables = opened.filter((it): it is HudiTable => it?.lastInstant !== undefined);
    for (const name of names.filter((_, index) => !opened[index]?.lastInstant)) {
      // A job's first interval may be weeks away, which must not hold up the other tables.
      if (tables.length === 0 || !jobTables(config).includes(name)) throw notWritten(name);
      log.warn({ table: name }, 'The statements leave out a table whose job has not run yet');
    }
    console.log(engines.map((engine) => ddlScript(engine, database, store.url, tables)).join('\n\n\n'));
    const unnamed = tables.find((it) => !it.slices().every(({ partition }) => canBeNamed(partition)));
    if (!unnamed || !engines.includes('athena')) return;
    log.error(
      { table: unnamed.name, remedy: 'Set `catalog` in the config, which registers every partition.' },
      'The statements for Athena leave out partitions whose values they cannot spell',
    );
    process.exitCode = 1;
  });
}

function checkedDatabase(name: string): string {
  if (/^[\w-]{1,255}$/.test(name)) return name.toLowerCase();
  throw new LakejoinError('config', '--database is not a name for a database.', 'Use ASCII letters, digits, _ and -.');
}

function chooseEngines(engine: Engine | undefined, isOnS3: boolean): Engine[] {
  if (engine === 'athena' && !isOnS3) {
    throw new LakejoinError('config', 'Athena cannot read a folder.', 'Start storage.url with s3://.');
  }
  if (engine) return [engine];
  return isOnS3 ? ['spark', 'hive', 'athena', 'trino'] : ['spark', 'hive', 'trino'];
}

function notWritten(name: string): LakejoinError {
  return new LakejoinError('fatal', `The table ${name} is not in storage yet.`, 'Run `lakejoin run --once` first.');
}
