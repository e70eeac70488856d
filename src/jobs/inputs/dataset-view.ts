import { mkdir, mkdtemp, realpath, symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { mapConcurrently, mapLightly } from '../../concurrency.js';
import type { DatasetConfig } from '../../config/jobs-config.js';
import type { Column, Database } from '../../duckdb/database.js';
import { identifier, listLiteral, literal } from '../../duckdb/quote.js';
import { messageOf } from '../../errors.js';
import { findUnreadable } from '../../query/failures.js';
import { foldCase } from '../../sql/names.js';
import { onDisk } from '../../storage/disk.js';
import type { S3Store } from '../../storage/s3-store.js';
import type { Interval } from '../attempt.js';
import { columnsRead } from './columns-read.js';
import { type DatasetFile, type DatasetListing, datasetUrl, findSample } from './dataset.js';
import { type TimeColumn, timeColumnsOf } from './layout.js';
import { type ColumnChoice, SparseCopy, unreadable } from './sparse-copy.js';

/** The number of a file's combination of partition values. Its local folder gives it to DuckDB. */
const PARTITION = '_lj_partition';
/** How DuckDB's Parquet reader fails without naming the file. */
const UNDECODABLE = /^Invalid Error: /;

/** The files that a run reads of a dataset. */
export interface DatasetFiles {
  readonly dataset: DatasetConfig;
  readonly files: readonly DatasetFile[];
  /** The interval has no file, and this one only tells the columns. */
  readonly isSample: boolean;
  readonly timeColumns: readonly TimeColumn[];
}

export async function filesToRead(
  dataset: DatasetConfig,
  interval: Interval,
  { partitions }: DatasetListing,
): Promise<DatasetFiles> {
  const own = partitions.flatMap((partition) => partition.files);
  const isSample = own.length === 0;
  const files = isSample ? [await findSample(dataset, interval)] : own;
  const timeColumns = [...new Set(files.flatMap(({ key }) => timeColumnsOf(dataset, key)))];
  return { dataset, files, isSample, timeColumns };
}

/** The folders outside its own that DuckDB must be let into. */
export async function foldersOf({ dataset, files }: DatasetFiles): Promise<string[]> {
  if (dataset.location.kind !== 'folder') return [];
  const paths = await onDisk(`read ${datasetUrl(dataset)}`, () =>
    mapLightly(files, ({ key }) => realpath(join(datasetUrl(dataset), key))),
  );
  return [...new Set(paths.map((path) => dirname(path)))];
}

/** Makes a dataset known to a query: through links to the files of a folder, or sparse copies of those on S3. */
export class DatasetView {
  /** Known once it is declared. */
  columns: readonly Column[] = [];
  readonly #db: Database;
  readonly #input: DatasetFiles;
  readonly #stop: AbortSignal;
  /** The local name of each file. */
  #paths: string[] = [];
  #copies: SparseCopy[] = [];
  #store: S3Store | undefined;
  #select = '';
  #isWhole = false;

  constructor(db: Database, input: DatasetFiles, stop: AbortSignal) {
    this.#db = db;
    this.#input = input;
    this.#stop = stop;
  }

  /** Reads the footers alone, and defines a view without rows, which is quick to bind. */
  async declare(): Promise<void> {
    const { dataset, files, timeColumns } = this.#input;
    const combinations = new Map(files.map(({ values }) => [JSON.stringify(values), values]));
    const numbers = new Map([...combinations.keys()].map((key, number) => [key, number]));
    const root = await mkdtemp(join(this.#db.scratch, 'dataset-'));
    const folderOf = (number: number): string => join(root, `${PARTITION}=${number}`);
    for (const number of numbers.values()) await mkdir(folderOf(number));
    this.#paths = files.map(({ values }, index) =>
      join(folderOf(numbers.get(JSON.stringify(values))!), `${index}.parquet`),
    );
    await this.#placeFiles();

    const partitionColumns = partitionColumnsOf(timeColumns, [...combinations.values()]);
    const isTaken = (name: string): boolean => name === PARTITION || partitionColumns.has(foldCase(name));
    const scan = await this.#scanSql();
    const stored = await this.#db.describe(scan);
    const selected = stored.filter(({ name }) => !isTaken(name)).map(({ name }) => identifier(name));
    this.#select = `select ${[...selected, ...partitionColumns.values()].join(', ')} from (${scan})`;
    const empty = identifier(`_lj_empty_${dataset.name}`);
    await this.#db.run(`create table ${empty} as ${this.#select} limit 0`);
    await this.#define(`from ${empty}`);
    this.columns = await this.#db.describe(`from ${empty}`);
  }

  /** Gives the view its rows. They can be read once `fetchFor` has been called. */
  async fill(): Promise<void> {
    if (!this.#input.isSample) await this.#define(this.#select);
  }

  /** Call it when all the query's views are filled. */
  async fetchFor(sql: string): Promise<void> {
    if (this.isSparse) await this.#fetch(await columnsRead(this.#db, sql, this.columns));
  }

  get isSparse(): boolean {
    return this.#copies.length > 0 && !this.#input.isSample;
  }

  async fetchAll(): Promise<void> {
    if (!this.#isWhole) await this.#fetch(() => true);
    this.#isWhole = true;
  }

  /** Throws if one of the files has caused a failure of DuckDB's. */
  async blameFile(cause: unknown): Promise<void> {
    const { dataset, files } = this.#input;
    const message = messageOf(cause).split('\n')[0]!;
    const copies = this.#paths.map((file, index) => ({ file, key: files[index]!.key }));
    const named = copies.find(({ file }) => message.includes(file));
    if (named) throw unreadable(dataset, named.key, message.replaceAll(named.file, named.key));
    if (!UNDECODABLE.test(message)) return;
    await this.fetchAll();
    const found = await findUnreadable(this.#db, copies);
    if (found) throw unreadable(dataset, found.key, found.problem);
  }

  close(): void {
    this.#store?.close();
  }

  async #placeFiles(): Promise<void> {
    const { dataset, files } = this.#input;
    if (dataset.location.kind === 'folder') {
      await mapLightly(files, ({ key }, index) => symlink(join(datasetUrl(dataset), key), this.#paths[index]!));
      return;
    }
    const { S3Store } = await import('../../storage/s3-store.js');
    const origin = { dataset, store: (this.#store = new S3Store(dataset.location)), stop: this.#stop };
    this.#copies = files.map((file, index) => new SparseCopy(origin, file, this.#paths[index]!));
    await mapLightly(this.#copies, (copy) => copy.fetchFooter());
  }

  async #fetch(isWanted: ColumnChoice): Promise<void> {
    const requests = await mapConcurrently(this.#copies, async (copy) =>
      (await copy.requestsFor(isWanted)).map((range) => ({ copy, range })),
    );
    await mapConcurrently(
      requests.flat(),
      ({ copy, range }) => copy.fetch(range),
      ({ range }) => range.end - range.start,
    );
  }

  /** One scan for each schema. With `union_by_name`, DuckDB would hold the footers of all files, beyond its limit. */
  async #scanSql(): Promise<string> {
    const groups = await this.#db.rows<{ files: string[] }>(`
      select list(file_name order by file_name) as files
      from (select file_name, bit_xor(md5_number(row(*columns(* exclude (file_name)))::varchar)) as signature
            from parquet_schema(${listLiteral(this.#paths)}) group by file_name)
      group by signature order by min(file_name)`);
    const hive = `hive_partitioning = true, hive_types = {${PARTITION}: integer}`;
    return groups.map(({ files }) => `from read_parquet(${listLiteral(files)}, ${hive})`).join(' union all by name ');
  }

  async #define(select: string): Promise<void> {
    await this.#db.run(`create or replace view ${identifier(this.#input.dataset.name)} as ${select}`);
  }
}

/** SQL for each partition column, by its name in lower case. */
function partitionColumnsOf(
  timeColumns: readonly TimeColumn[],
  combinations: readonly DatasetFile['values'][],
): Map<string, string> {
  const integers: string[] = timeColumns.filter((column) => column !== 'snapshot');
  const names = new Map(combinations.flat().map(([name]) => [foldCase(name), name]));
  return new Map(
    Array.from(names, ([folded, name]) => {
      const type = integers.includes(folded) ? 'integer' : 'varchar';
      const texts = combinations.map((values) => values.find(([column]) => foldCase(column) === folded)?.[1] ?? null);
      const literals = texts.map((text) => (text === null ? 'null' : literal(text)));
      const value =
        new Set(texts).size === 1
          ? `${literals[0]}::${type}`
          : `([${literals.join(', ')}]::${type}[])[${PARTITION} + 1]`;
      return [folded, `${value} as ${identifier(name)}`];
    }),
  );
}
