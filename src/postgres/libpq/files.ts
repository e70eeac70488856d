import { readFile, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import type { Environment } from '../../config/variables.js';
import { codeOf, LakejoinError, messageOf } from '../../errors.js';
import type { Parameters } from './url.js';

const PASSWORD_LINE = new RegExp(
  `^${Array(5)
    .fill(String.raw`((?:\\.|[^:\\])*)`)
    .join(':')}`,
);

export function homeOf(env: Environment): string {
  try {
    return env.HOME || homedir();
  } catch {
    // A container may run as a user that the system does not know.
    return '/nonexistent';
  }
}

/** Undefined if there is no such file. */
export async function readIfPresent(path: string): Promise<string | undefined> {
  try {
    return await readFile(path, 'utf8');
  } catch (cause) {
    if (codeOf(cause) === 'ENOENT' || codeOf(cause) === 'ENOTDIR') return undefined;
    // A home folder that we may not enter, as after a change of user, holds nothing for us.
    if (!(await stat(path).catch(() => undefined))) return undefined;
    throw new LakejoinError('config', `${path} cannot be read: ${messageOf(cause)}.`, 'Let this user read it.');
  }
}

/** A section of the connection service file. */
export async function readService(name: string, env: Environment): Promise<Parameters> {
  const files = [env.PGSERVICEFILE || `${homeOf(env)}/.pg_service.conf`];
  if (env.PGSYSCONFDIR) files.push(`${env.PGSYSCONFDIR}/pg_service.conf`);
  for (const file of files) {
    const sections = (await readIfPresent(file))?.split(/^\s*\[/m).slice(1);
    const section = sections?.find((text) => text.startsWith(`${name}]`));
    if (section === undefined) continue;
    const lines = section.split('\n').map((line) => line.trim());
    const pairs = lines.slice(1).flatMap((line) => (/^(#|$)/.test(line) ? [] : [line.split(/=(.*)/)]));
    // The first line for a keyword counts.
    return Object.fromEntries(pairs.reverse().map(([keyword, value]) => [keyword!, value]));
  }
  throw new LakejoinError(
    'config',
    `The connection service ${name} is not in ${files.join(' or ')}.`,
    'Define it there, or name its file in PGSERVICEFILE.',
  );
}

/** Looks for a host, a port, a database and a user in the password file. */
export async function readPassword(file: string, wanted: readonly string[]): Promise<string> {
  const text = await readIfPresent(file);
  const missing = (remedy: string): LakejoinError =>
    new LakejoinError('fatal', 'Postgres asks for a password, and none is given.', remedy);
  if (text && (await stat(file)).mode & 0o077)
    throw missing(`Others may read ${file}, so it is ignored: chmod 600 it.`);
  const unescaped = (field: string): string => field.replace(/\\(.)/g, '$1');
  for (const line of text?.split(/\r?\n/) ?? []) {
    const [, ...fields] = PASSWORD_LINE.exec(line) ?? [];
    const matches = (value: string, at: number): boolean => fields[at] === '*' || unescaped(fields[at]!) === value;
    if (fields[4] && wanted.every(matches)) return unescaped(fields[4]);
  }
  throw missing(`Put it in source.postgres, in PGPASSWORD, or in ${file}.`);
}
