import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { LakejoinError } from '../errors.js';
import { findOnPath, isRoot } from './programs.js';

/** Where packages keep one folder for each major version: Debian, RHEL, Homebrew twice, Postgres.app. */
const VERSIONED_FOLDERS: readonly (readonly [parent: string, name: RegExp])[] = [
  ['/usr/lib/postgresql', /^\d+$/],
  ['/usr', /^pgsql-\d+$/],
  ['/opt/homebrew/opt', /^postgresql@\d+$/],
  ['/usr/local/opt', /^postgresql@\d+$/],
  ['/Applications/Postgres.app/Contents/Versions', /^\d+$/],
];

interface Installer {
  readonly manager: string;
  readonly command: string;
  readonly needsRoot: boolean;
}

const INSTALLERS: readonly Installer[] = [
  { manager: 'apt-get', command: 'apt-get update && apt-get install -y postgresql', needsRoot: true },
  { manager: 'dnf', command: 'dnf install -y postgresql-server', needsRoot: true },
  { manager: 'apk', command: 'apk add postgresql', needsRoot: true },
  { manager: 'pacman', command: 'pacman -S --noconfirm postgresql', needsRoot: true },
  { manager: 'brew', command: 'brew install postgresql@18', needsRoot: false },
];

/** The folder that holds `initdb` and `postgres`. Installs them if the machine has none and we have the right to. */
export function postgresBin(): string {
  const chosen = process.env.LAKEJOIN_PG_BIN;
  if (!chosen) return findInstalled() ?? install();
  if (hasServer(chosen)) return resolve(chosen);
  throw new LakejoinError(
    'config',
    `LAKEJOIN_PG_BIN is ${chosen}, which does not hold initdb and postgres.`,
    'Set it to the bin folder of a Postgres server, or unset it.',
  );
}

function hasServer(folder: string): boolean {
  return existsSync(join(folder, 'initdb')) && existsSync(join(folder, 'postgres'));
}

function findInstalled(): string | undefined {
  const initdb = findOnPath('initdb');
  const pgConfig = findOnPath('pg_config');
  return [
    initdb && dirname(realpathSync(initdb)),
    pgConfig && spawnSync(pgConfig, ['--bindir'], { encoding: 'utf8' }).stdout.trim(),
    ...VERSIONED_FOLDERS.flatMap(([parent, name]) => binFoldersNewestFirst(parent, name)),
  ].find((folder) => folder && hasServer(folder));
}

function binFoldersNewestFirst(parent: string, name: RegExp): string[] {
  return (existsSync(parent) ? readdirSync(parent) : [])
    .filter((entry) => name.test(entry))
    .sort((a, b) => b.localeCompare(a, 'en', { numeric: true }))
    .map((entry) => join(parent, entry, 'bin'));
}

function install(): string {
  const installer = INSTALLERS.find(({ manager }) => findOnPath(manager));
  if (installer?.needsRoot === isRoot()) {
    process.stderr.write(`Installing Postgres: ${installer.command}\n`);
    spawnSync(installer.command, {
      shell: true,
      stdio: ['ignore', process.stderr, process.stderr],
      env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' },
    });
    const installed = findInstalled();
    if (installed) return installed;
  }
  throw new LakejoinError(
    'config',
    'The Postgres server programs (initdb, postgres) are not on this machine.',
    installer
      ? `Install them with: ${installer.needsRoot ? `sudo sh -c '${installer.command}'` : installer.command}`
      : 'Install Postgres 13 or newer, and set LAKEJOIN_PG_BIN to its bin folder.',
  );
}
