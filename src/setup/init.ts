import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, relative, resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { ConfigDocument } from '../config/document.js';
import { checkConfig } from '../config/load.js';
import { Mistake } from '../config/mistake.js';
import { MOST_BYTES } from '../config/text-file.js';
import * as values from '../config/values.js';
import type { Environment } from '../config/variables.js';
import { codeOf, LakejoinError, messageOf } from '../errors.js';
import { storableName } from '../hudi/columns.js';
import { withScratchDatabase } from '../pipeline/scratch-database.js';
import { Connection } from '../postgres/connection.js';
import { withoutSecrets } from '../postgres/libpq/url.js';
import { readSettings } from '../postgres/server.js';
import { readTerms } from '../postgres/shared-publication.js';
import { oneLine } from '../text.js';
import { configText, escaped, type Header } from './config-text.js';
import { choosePublication, type Desk, type Draft, draftTables, withoutRefused } from './draft.js';
import { survey } from './survey.js';

export interface InitOptions {
  /** The file to write. */
  readonly config: string;
  readonly postgres?: string;
  readonly storage: string;
  readonly endpoint?: string;
  readonly name?: string;
  readonly publication?: string;
  readonly tables?: readonly string[];
}

export interface InitReport {
  readonly file: string;
  readonly replicas: readonly string[];
  readonly joins: readonly string[];
  readonly omissions: readonly string[];
  /** What the user must see to before the config works. */
  readonly todo: readonly string[];
}

const SCHEMA_FILE = fileURLToPath(new URL('../../lakejoin.schema.json', import.meta.url));
const PLANNING_BYTES = 256e6;
const ADDRESS_VARIABLES = ['PGHOST', 'PGHOSTADDR', 'PGPORT', 'PGDATABASE', 'PGUSER', 'PGSERVICE'];

/** Writes a new config from a database's catalog. It changes nothing in the database. */
export async function initConfig(options: InitOptions, env: Environment, signal: AbortSignal): Promise<InitReport> {
  const file = options.config;
  const folder = dirname(resolve(file));
  if (existsSync(file)) throw exists(file);
  checkOptions(options, folder);
  const { url, written } = connectionOf(options, env);
  const sql = await Connection.open({ url, signal, env });
  const write = async (desk: Desk): Promise<InitReport> => {
    const name =
      options.name ?? storableName(desk.survey.database).toLowerCase().slice(0, values.LONGEST_PIPELINE_NAME);
    const proposed = requireTables(await draftTables(desk, options.publication));
    const publication = options.publication ?? (await choosePublication(desk, proposed, `lakejoin_${name}`));
    const { storage, endpoint } = options;
    const header: Header = {
      schemaFile: schemaReference(folder),
      name,
      postgres: written,
      publication,
      storage: escaped(storage),
      endpoint: endpoint && escaped(endpoint),
    };
    const config = await checkConfig(new ConfigDocument(undefined, configText(header, proposed)), folder, env);
    const draft = requireTables(await withoutRefused(desk, proposed, config));
    const todo = [
      written !== '${DATABASE_URL}' && withoutSecrets(url) !== url && PASSWORD_NOTE,
      publication && !(await readTerms(sql, publication)) && publicationNote(publication),
    ].filter((note) => typeof note === 'string');
    await create(file, configText(header, draft));
    const [replicas, joins] = [draft.replicas.map((it) => it.name), draft.joins.map((it) => it.name)];
    return { file, replicas, joins, omissions: draft.omissions, todo };
  };
  return withScratchDatabase(PLANNING_BYTES, signal, async (db) =>
    write({ sql, db, version: (await readSettings(sql)).version, survey: await survey(sql, options.tables) }),
  ).finally(() => sql.close());
}

const PASSWORD_NOTE = 'The password is not in the file. Set PGPASSWORD, or put it in ~/.pgpass.';

function publicationNote(name: string): string {
  return `An administrator must make the publication ${name}: \`lakejoin check --sql\` prints the statement.`;
}

function checkOptions(options: InitOptions, folder: string): void {
  const checks = {
    postgres: values.postgresUrl,
    storage: (text: string) => values.storageUrl(text, folder),
    endpoint: values.endpointUrl,
    name: values.pipelineName,
    publication: values.publicationName,
  };
  for (const [option, check] of Object.entries(checks)) {
    const value = options[option as keyof typeof checks];
    if (value !== undefined) checkValue(`--${option}`, () => check(value));
  }
}

export function checkValue(subject: string, check: () => unknown): void {
  try {
    check();
  } catch (error) {
    throw error instanceof Mistake ? new LakejoinError('config', `${subject} ${error.problem}.`, error.remedy) : error;
  }
}

/** The URL to connect to, and what the config says in its place. */
function connectionOf({ postgres }: InitOptions, env: Environment): { url: string; written: string } {
  const variable = env.DATABASE_URL?.trim();
  if (variable && (postgres ?? variable) === variable) {
    checkValue('DATABASE_URL', () => values.postgresUrl(variable));
    return { url: variable, written: '${DATABASE_URL}' };
  }
  if (postgres === undefined && !ADDRESS_VARIABLES.some((name) => env[name])) {
    const remedy = 'Set DATABASE_URL or the PG* variables, or give --postgres postgres://user@host/database.';
    throw new LakejoinError('config', 'No database is named.', remedy);
  }
  const url = postgres ?? 'postgres://';
  return { url, written: escaped(withoutSecrets(url)) };
}

/** Relative if lakejoin is installed in the project, so that the line holds for everyone who has the project. */
export function schemaReference(folder: string): string {
  const path = relative(folder, SCHEMA_FILE);
  return /^(\.\.\/)*node_modules\//.test(path) ? `./${path}` : pathToFileURL(SCHEMA_FILE).href;
}

function requireTables(draft: Draft): Draft {
  if (draft.replicas.length > 0) return draft;
  throw new LakejoinError(
    'fatal',
    `The database has no table ${draft.omissions.length > 0 ? 'that lakejoin can follow' : 'at all'}.`,
    draft.omissions.map(oneLine).join('\n') || 'Check the name of the database.',
  );
}

async function create(file: string, text: string): Promise<void> {
  if (Buffer.byteLength(text) > MOST_BYTES) {
    throw new LakejoinError('config', 'The config would be larger than 1MB.', 'Choose some tables with --tables.');
  }
  try {
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, text, { flag: 'wx' });
  } catch (error) {
    if (codeOf(error) === 'EEXIST' && existsSync(file)) throw exists(file);
    throw new LakejoinError('fatal', `${file} cannot be written: ${messageOf(error)}.`, 'Name another with -c FILE.');
  }
}

function exists(file: string): LakejoinError {
  return new LakejoinError('config', `${file} exists already.`, 'Move it away, or name another file with -c FILE.');
}
