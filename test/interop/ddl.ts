/** What `lakejoin ddl` prints, run in Spark and in the Hive that Spark ships. Glue gets the same entries as Hive. */
import { readdir, readFile, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { Cli } from '../../src/demo/cli.js';
import type { Row } from '../support/engines/driver.js';
import { temporaryFolder } from '../support/folder.js';
import type { Spark } from '../support/spark.js';
import { types } from './column-types.js';
import { overwrites } from './job-tables.js';
import { expectSameRows, type Reader } from './reader.js';
import type { RecordedTable } from './recording.js';
import { emptyAsNull, shapes } from './table-shapes.js';

/** The statements for tables of one recorded lake, cut at each `;` as an engine's shell would. */
async function statementsFor(engine: string, database: string, tables: { url: string }[]): Promise<string[]> {
  const folder = await temporaryFolder();
  const config = {
    name: 'recorded',
    source: { postgres: '${NOT_NEEDED}' },
    storage: { url: dirname(tables[0]!.url) },
    tables: Object.fromEntries(tables.map(({ url }) => [basename(url), {}])),
  };
  await writeFile(join(folder, 'lakejoin.yaml'), JSON.stringify(config));
  const script = await new Cli(folder, process.env).run('ddl', '--engine', engine, '--database', database);
  const statements = script.replace(/^--.*$/gm, '').split(';');
  return statements.map((statement) => statement.trim()).filter(Boolean);
}

async function metadataOf({ url }: RecordedTable): Promise<unknown> {
  const files = await readdir(url, { recursive: true });
  return [files.sort(), await readFile(join(url, '.hoodie', 'hoodie.properties'), 'utf8')];
}

/** These come last in a JVM, since they change its session. */
export function ddlTests({ engine: hudi }: Reader, spark: () => Spark): void {
  async function declare(engine: 'spark' | 'hive', database: string, tables: { url: string }[]): Promise<void> {
    for (const statement of await statementsFor(engine, database, tables)) {
      await (engine === 'spark' ? spark().sql(statement) : spark().hive(statement));
    }
  }
  const select = (table: string): Promise<Row[]> => spark().sql(`select * from ${table}`);

  /** Without the table's name, spaces, empty comments, and what records a sync or a time. */
  async function definitionOf(table: string): Promise<string[]> {
    const lines = (await spark().hive(`show create table ${table}`)).slice(1);
    return lines
      .filter((line) => !/last_commit|last_modified|transient_/.test(line))
      .map((line) => line.replace(" COMMENT ''", '').replaceAll(' ', ''));
  }

  describe('ddl', () => {
    beforeAll(() => spark().useMetastore());

    test.each(['spark', 'hive'] as const)('every column type reads through the statements for %s', async (engine) => {
      const { 'a base file': loaded, 'a base file and a log': withLog } = await types();
      await declare(engine, `${engine}_types`, [withLog]);
      expectSameRows(await select(`${engine}_types.samples_rt`), withLog.rows);
      expectSameRows(await select(`${engine}_types.samples_ro`), loaded.rows);
    });

    test.each(['spark', 'hive'] as const)(
      'the statements for %s declare partitions, and write nothing',
      async (engine) => {
        const table = (await shapes()).withLogs.two_partitions;
        const [before, name] = [await metadataOf(table), `${engine}_shapes.two_partitions_rt`];
        await declare(engine, `${engine}_shapes`, [table]);
        expectSameRows(emptyAsNull(await select(name)), emptyAsNull(table.rows));
        expectSameRows(
          await select(`${name} where label = 'a/b=c'`),
          table.rows.filter(({ label }) => label === 'a/b=c'),
        );
        expect(await metadataOf(table)).toEqual(before);
        if (engine === 'spark') return;

        // Hive spells a partition's name from its values, so it must arrive at the name of the folder.
        await declare(engine, `${engine}_shapes`, [table]);
        const folders = new Set(table.files.filter((file) => file.endsWith('.parquet')).map((file) => dirname(file)));
        expect((await spark().hive(`show partitions ${name}`)).sort()).toEqual([...folders].sort());
      },
    );

    test("a job's table, which has no key, reads through the statements for hive", async () => {
      await declare('hive', 'jobs', [{ url: join((await overwrites()).kept, 'by_day') }]);
      const rows = await select('jobs.by_day_rt where day = 29');
      expect(rows.map(({ country }) => country)).toEqual(['DE', 'DE']);
    });

    // Athena's Hudi is of this line.
    if (hudi !== 'Hudi 0.15') return;
    test("the statements for Hive declare what Hudi's own sync does", async () => {
      const tables = [
        [(await types())['a base file'], ''] as const,
        [(await shapes()).loaded.two_partitions, 'label,day'] as const,
      ];
      for (const [table, partition_fields] of tables) {
        const name = basename(table.url);
        await declare('hive', 'ours', [table]);
        await spark().hiveSync(`file:${table.url}`, {
          database: 'theirs',
          table: name,
          partition_fields,
          support_timestamp: 'true',
        });
        for (const entry of [`${name}_ro`, `${name}_rt`]) {
          // Hudi's sync says of every array that it holds no null, which is untrue of ours.
          const theirs = (await definitionOf(`theirs.${entry}`)).map((it) =>
            it.replaceAll('containsNull":false', 'containsNull":true'),
          );
          expect(await definitionOf(`ours.${entry}`)).toEqual(theirs);
        }
      }
    });
  });
}
