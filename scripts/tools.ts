/** Outside programs for tests and benchmarks, installed once from conda-forge at pinned versions. */
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, rm, symlink } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { execute, findOnPath, isRoot } from '../src/demo/programs.js';
import { codeOf } from '../src/errors.js';

const CACHE = join(homedir(), '.cache', 'lakejoin');

const PACKAGES = {
  minio: 'minio-server=2025.01.20.14.49.07',
  mc: 'minio-client=2025.08.13.08.35.41',
  'docker-compose': 'docker-compose=5.5.1',
  time: 'time=1.10',
} as const;

export const POSTGRES_PACKAGES: Readonly<Record<string, string>> = { 13: 'postgresql=13.23', 18: 'postgresql=18.6' };

/** The path of a program: the one on PATH, or else the pinned one. */
export async function tool(program: keyof typeof PACKAGES): Promise<string> {
  return findOnPath(program) ?? join(await install(PACKAGES[program], CACHE), program);
}

/** The bin folder of a major version of Postgres. */
export async function postgresOfVersion(major: string): Promise<string> {
  // Under root the server runs as nobody, who cannot enter root's home.
  return install(POSTGRES_PACKAGES[major] ?? `postgresql=${major}`, isRoot() ? '/var/cache/lakejoin' : CACHE);
}

const JAVA_PACKAGES = { 11: 'openjdk=11.0.30', 17: 'openjdk=17.0.18' } as const;

/** The folder that holds `java` and `javac` of a major version. */
export async function javaOfVersion(major: keyof typeof JAVA_PACKAGES): Promise<string> {
  return install(JAVA_PACKAGES[major], CACHE);
}

const NODE_PACKAGES = { 20: 'nodejs=20.20.2', 24: 'nodejs=24.16.0' } as const;

/** The folder that holds `node` and `npm` of a major version: that of this process, or else the pinned one. */
export async function nodeOfVersion(major: keyof typeof NODE_PACKAGES): Promise<string> {
  return parseInt(process.versions.node) === major ? dirname(process.execPath) : install(NODE_PACKAGES[major], CACHE);
}

async function install(spec: string, cache: string): Promise<string> {
  const link = join(cache, spec.replace('=', '-'));
  const bin = join(link, 'bin');
  if (existsSync(bin)) return bin;
  if (!findOnPath('micromamba')) {
    throw new Error(
      `${spec} is needed, and micromamba, which installs it, is not on PATH. ` +
        'Install micromamba (https://mamba.readthedocs.io), or put the program itself on PATH.',
    );
  }
  process.stderr.write(`Installing ${spec} into ${link}\n`);
  await mkdir(cache, { recursive: true });
  // An environment cannot be moved. So each run fills a folder of its own, and the first to link to its folder wins.
  const folder = `${link}.${randomUUID().slice(0, 8)}`;
  try {
    await execute('micromamba', ['create', '--yes', '--quiet', '--prefix', folder, '--channel', 'conda-forge', spec]);
    await symlink(folder, link);
  } catch (error) {
    await rm(folder, { recursive: true, force: true });
    if (codeOf(error) !== 'EEXIST') throw error;
  }
  return bin;
}
