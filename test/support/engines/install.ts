/** The other engines, installed on first use at pinned versions. */
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { execute, findOnPath } from '../../../src/demo/programs.js';

const CACHE = join(homedir(), '.cache', 'lakejoin');

const REMEDIES = {
  python3: 'Install Python 3.10 or newer with pip (on Debian: apt-get install python3-pip).',
  java: 'Install Java 17 (on Debian: apt-get install openjdk-17-jre-headless).',
  'apt-get': 'It only fetches promtool, so you can put that on PATH instead (https://prometheus.io/download/).',
  mvn: 'Install Maven (on Debian: apt-get install maven).',
};

export function requireProgram(program: keyof typeof REMEDIES): string {
  const path = findOnPath(program);
  if (!path) throw new Error(`This test needs ${program}, which is not on PATH. ${REMEDIES[program]}`);
  return path;
}

/** A folder for PYTHONPATH that holds the package and what it depends on, and the pinned `companions`. */
export async function pythonPackage(name: string, version: string, companions: string[] = []): Promise<string> {
  const python = requireProgram('python3');
  // Wheels are built for one version of Python.
  const { stdout } = await execute(python, ['-c', 'import sys; print(sys.implementation.cache_tag)']);
  return installOnce(`${name}-${version}-${stdout.trim()}`, (folder) =>
    execute(python, ['-m', 'pip', 'install', '--quiet', `--target=${folder}`, `${name}==${version}`, ...companions]),
  );
}

export async function mavenJar(group: string, artifact: string, version: string): Promise<string> {
  const installed = await installOnce(`${artifact}-${version}`, (folder) => {
    const args = [`-Dartifact=${group}:${artifact}:${version}`, `-DoutputDirectory=${folder}`];
    return execute(requireProgram('mvn'), ['--batch-mode', '--quiet', 'dependency:copy', ...args], { cwd: folder });
  });
  return join(installed, `${artifact}-${version}.jar`);
}

/** The one on PATH, or else Debian's. That is only unpacked, since installing it would start a Prometheus server. */
export async function promtool(): Promise<string> {
  const unpack = async (folder: string) => {
    // With lists of its own, apt needs no root.
    const lists = join(folder, 'lists');
    await mkdir(join(lists, 'partial'), { recursive: true });
    const options = ['-qq', '-o', `Dir::State::Lists=${lists}`, '-o', `Dir::Cache=${lists}`];
    const apt = (...args: string[]) => execute(requireProgram('apt-get'), [...options, ...args], { cwd: folder });
    await apt('update');
    // It has a package of its own from Debian 13 on.
    await apt('download', 'promtool').catch(() => apt('download', 'prometheus'));
    const archive = (await readdir(folder)).find((name) => name.endsWith('.deb'))!;
    await execute('dpkg-deb', ['--extract', archive, '.'], { cwd: folder });
    for (const path of [lists, join(folder, archive)]) await rm(path, { recursive: true });
  };
  return findOnPath('promtool') ?? join(await installOnce('promtool', unpack), 'usr/bin/promtool');
}

/** Runs that race each fill a folder of their own, and the first to rename its folder wins. */
export async function installOnce(name: string, fill: (folder: string) => Promise<unknown>): Promise<string> {
  const installed = join(CACHE, name);
  if (existsSync(installed)) return installed;
  process.stderr.write(`Installing ${installed}\n`);
  await mkdir(CACHE, { recursive: true });
  const draft = await mkdtemp(`${installed}.`);
  try {
    await fill(draft);
    await rename(draft, installed);
  } catch (error) {
    await rm(draft, { recursive: true, force: true });
    if (!existsSync(installed)) throw error;
  }
  return installed;
}
