import { lstat, mkdir, open, rm, rmdir } from 'node:fs/promises';
import { basename, dirname, extname, join, resolve } from 'node:path';
import { ConfigDocument } from '../config/document.js';
import { checkConfig } from '../config/load.js';
import type { Mistake } from '../config/mistake.js';
import { MOST_BYTES, readTextFile } from '../config/text-file.js';
import { LONGEST_PIPELINE_NAME, pipelineName } from '../config/values.js';
import type { Database } from '../duckdb/database.js';
import { LakejoinError, messageOf } from '../errors.js';
import { storableName } from '../hudi/columns.js';
import { withScratchDatabase } from '../pipeline/scratch-database.js';
import { escaped } from '../setup/config-text.js';
import { checkValue, schemaReference } from '../setup/init.js';
import { oneLine } from '../text.js';
import { Draft } from './draft.js';
import { configText, modulePath, queryPath, queryText, tidied } from './files.js';
import { describe, Refusal } from './refusal.js';
import type { Leftovers } from './report.js';
import { Job } from './syntax/job.js';
import { translate } from './translate.js';
import { verify } from './verify.js';

export interface ImportOptions {
  /** The file to write. */
  readonly config: string;
  readonly name?: string;
}

export interface ImportReport {
  /** The config is the last. */
  readonly files: readonly string[];
  readonly tables: readonly string[];
  readonly streams: readonly string[];
  readonly changes: readonly string[];
  readonly dropped: readonly Leftovers[];
  readonly unknown: readonly Leftovers[];
  readonly variables: readonly string[];
  readonly todo: readonly string[];
}

export interface JobFile {
  readonly file: string;
  readonly text: string;
}

/** What DuckDB knows, which is slow to ask for. */
export interface Dialect {
  readonly db: Database;
  readonly keywords: ReadonlySet<string>;
  readonly functions: ReadonlySet<string>;
}

const PLANNING_BYTES = 256e6;
const MOST_PROBLEMS = 100;

/** Writes a config and its query files from Flink SQL: all of them, or none. */
export async function importJob(
  paths: readonly string[],
  options: ImportOptions,
  signal: AbortSignal,
): Promise<ImportReport> {
  if (options.name !== undefined) checkValue('--name', () => pipelineName(options.name!));
  const sources: JobFile[] = [];
  for (const file of paths) {
    const text = await readTextFile(file, 'Name the files of a Flink SQL job.').catch(
      ({ problem, remedy }: Mistake) => {
        throw new LakejoinError('config', `${oneLine(file)} ${problem}.`, remedy);
      },
    );
    sources.push({ file, text });
  }
  const { files, report } = await withScratchDatabase(PLANNING_BYTES, signal, async (db) =>
    draftFiles(await dialectOf(db), sources, options),
  );
  signal.throwIfAborted();
  await createAll(files);
  return report;
}

export async function dialectOf(db: Database): Promise<Dialect> {
  const words = async (sql: string): Promise<Set<string>> =>
    new Set((await db.rows<{ word: string }>(sql)).map(({ word }) => word));
  const keywords = await words(
    `select keyword_name as word from duckdb_keywords() where keyword_category <> 'unreserved'`,
  );
  return {
    db,
    keywords,
    functions: new Set([
      ...keywords,
      ...(await words('select distinct function_name as word from duckdb_functions()')),
    ]),
  };
}

/** Gives the text of each file, and writes none. */
export async function draftFiles(
  { db, keywords, functions }: Dialect,
  sources: readonly JobFile[],
  options: ImportOptions,
): Promise<{ files: Map<string, string>; report: ImportReport }> {
  const job = new Job();
  for (const { file, text } of sources) job.read(file, text);
  const [first, folder] = [sources[0]!.file, dirname(options.config)];
  const draft = new Draft(job, { file: first, line: 1 }, functions);
  const wish =
    draft.settings.get('pipeline.name') || basename(first, extname(first)).replace(/\.flink$/, '') || 'flink';
  const header = {
    name: options.name ?? storableName(wish).toLowerCase().slice(0, LONGEST_PIPELINE_NAME),
    schemaFile: schemaReference(resolve(folder)),
  };
  const { outputs, report } = draft;
  try {
    translate(draft);
    for (const [declared, { name }] of draft.functions) {
      report.todo.add(
        `Write ${modulePath(name)} in place of the function ${declared.name}, and check its \`returns\`, which is inferred from its use.`,
      );
    }
    const whole = configText(draft, header, keywords, ({ sql }) => ({ query: escaped(sql) }));
    const config = await checkConfig(new ConfigDocument(undefined, whole), resolve(folder), report.variables);
    await verify(
      db,
      config,
      outputs.map((it) => ({ ...it, sql: tidied(it.sql, keywords) })),
    );
  } catch (error) {
    throw error instanceof Refusal ? refusalError(error, sources) : error;
  }
  const files = new Map(outputs.map((it) => [join(folder, queryPath(it)), queryText(draft, it, keywords)]));
  files.set(
    options.config,
    configText(draft, header, keywords, (it) => ({ file: queryPath(it) })),
  );
  const large = [...files].find(([, text]) => Buffer.byteLength(text) > MOST_BYTES);
  if (large) throw new LakejoinError('config', `${large[0]} would be larger than 1MB.`, 'Import the job in parts.');
  const namesOf = (section: string): string[] => outputs.filter((it) => it.section === section).map(({ name }) => name);
  const { changes, dropped, unknown, variables, todo } = report;
  const lists = { changes: [...changes], dropped, unknown, variables: Object.keys(variables), todo: [...todo] };
  return {
    files,
    report: { files: [...files.keys()], tables: namesOf('tables'), streams: namesOf('streams'), ...lists },
  };
}

function refusalError({ problems }: Refusal, sources: readonly JobFile[]): LakejoinError {
  const rank = (file: string): number => sources.findIndex((it) => it.file === file);
  const lines = problems
    .toSorted((a, b) => rank(a.file) - rank(b.file) || a.line - b.line)
    .map((it) => `  ${oneLine(describe(it))}`);
  const rest = lines.length > MOST_PROBLEMS ? [`  And ${lines.length - MOST_PROBLEMS} more.`] : [];
  const message = ['The job cannot be imported.', ...lines.slice(0, MOST_PROBLEMS), ...rest].join('\n');
  return new LakejoinError(
    'config',
    message,
    'Nothing was written. Change or remove these parts in a copy of the job, and import that.',
  );
}

async function createAll(files: ReadonlyMap<string, string>): Promise<void> {
  for (const file of [...files.keys()].reverse()) {
    if (await lstat(file).catch(() => undefined)) {
      throw new LakejoinError(
        'config',
        `${file} exists already.`,
        'Move it away, or name a config in another folder with -c FILE.',
      );
    }
  }
  const undo: (() => Promise<void>)[] = [];
  for (const [file, text] of files) {
    try {
      const parent = resolve(dirname(file));
      const top = await mkdir(parent, { recursive: true });
      const made: string[] = [];
      for (let it = parent; top && it.length >= top.length; it = dirname(it)) made.unshift(it);
      undo.push(...made.map((it) => () => rmdir(it)));
      const handle = await open(file, 'wx');
      undo.push(() => rm(file));
      await handle.writeFile(text).finally(() => handle.close());
    } catch (error) {
      for (const step of undo.reverse()) await step().catch(() => undefined);
      throw new LakejoinError(
        'fatal',
        `${file} cannot be written: ${messageOf(error)}.`,
        'Nothing was written. Name a config in another folder with -c FILE.',
      );
    }
  }
}
