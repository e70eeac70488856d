import { execFileSync, spawnSync } from 'node:child_process';
import { cp, mkdir, readFile, rm, statfs, truncate, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Child } from '../../../src/demo/child.js';
import { CLI_FILE } from '../../../src/demo/cli.js';
import { temporaryFolder } from '../../support/folder.js';
import { crashBeforeDeciding } from './crashes.js';
import { localFiles, logged, occurrences, RAISE_PRICES, Rig, SNAPSHOT } from './rig.js';

const CHANGE = `${RAISE_PRICES} where order_id = 1`;
const ONLY_THE_CHANGE = '"inserts":0,"updates":1,"deletes":0';
/** DuckDB's three headers come before its blocks. */
const HEADER_BYTES = 3 * 4096;

test('a state that is missing, stale or corrupt is made again, and only the difference is committed', async () => {
  const rig = await Rig.create();
  const { pipeline } = rig;
  const folder = pipeline.stateFolder;
  const file = join(folder, 'state.duckdb');
  const backup = await temporaryFolder();
  await pipeline.sync();
  await cp(folder, backup, { recursive: true });

  const harms: Record<string, () => Promise<unknown>> = {
    missing: () => rm(folder, { recursive: true }),
    stale: () => rm(folder, { recursive: true }).then(() => cp(backup, folder, { recursive: true })),
    'cut short': () => truncate(file, HEADER_BYTES + 100),
    overwritten: async () => writeFile(file, (await readFile(file)).fill(0x55, HEADER_BYTES)),
    'all garbage': () =>
      Promise.all(['state.duckdb', 'lock.duckdb', 'id'].map((name) => writeFile(join(folder, name), 'garbage'))),
  };
  for (const [index, [name, harm]] of Object.entries(harms).entries()) {
    await harm();
    const log = await pipeline.sync(CHANGE);
    expect(log, name).toContain(SNAPSHOT);
    expect(log, name).toContain(ONLY_THE_CHANGE);
    expect(await pipeline.instants(), name).toHaveLength(index + 2);
    await rig.expectEqual();
  }
  expect(await pipeline.sync(CHANGE)).not.toContain(SNAPSHOT);
  await rig.expectEqual();
});

test('damage to the mirrors that shows only when they are read leads to a snapshot', async () => {
  const rig = await Rig.create();
  const { pipeline } = rig;
  await pipeline.sync(`insert into customers select n, md5(n::text), 'Salem', 'OR' from generate_series(10, 30000) n`);
  const file = join(pipeline.stateFolder, 'state.duckdb');
  const bytes = await readFile(file);
  for (let at = bytes.indexOf('Salem'); at >= 0; at = bytes.indexOf('Salem', at + 1)) bytes.write('Sodom', at);
  await writeFile(file, bytes);

  expect(await pipeline.sync('insert into orders values (10, 1, 10)')).toContain('the state is damaged');
  await rig.expectEqual();
});

test('an outbox that a crash has damaged is never published', async () => {
  const rig = await Rig.create();
  const { pipeline } = rig;
  const outbox = join(pipeline.stateFolder, 'outbox');
  await pipeline.sync();
  const flip = async (file: string) => writeFile(file, (await readFile(file)).fill(0, 100, 110));

  for (const harm of [flip, rm]) {
    await pipeline.sql(CHANGE);
    await crashBeforeDeciding(rig);
    const [log] = [...(await localFiles(outbox))].find(([, body]) => body.includes('PAR1'))!;
    await harm(join(outbox, log));

    const output = await pipeline.sync();
    expect(output).toContain(SNAPSHOT);
    expect(output).toContain(ONLY_THE_CHANGE);
    await rig.expectEqual();
  }
});

test('on a full disk the service says so, leaves the lake alone, and resumes when there is room', async () => {
  const rig = await Rig.create();
  const { pipeline } = rig;
  const disk = await smallDisk(pipeline.stateFolder);
  const service = new Child('sh', ['-c', 'echo $$; exec "$@"', 'sh', process.execPath, CLI_FILE, 'run'], {
    cwd: pipeline.folder,
  });
  onTestFinished(async () => void (await service.stop('SIGKILL')));
  await logged(service, '"Streaming"');
  const pid = service.output.split('\n')[0]!;

  // Each leaves room for one more of the files that a checkpoint writes.
  for (const [index, room] of [0, 600_000, 1_500_000].entries()) {
    const before = await rig.lakeRows();
    const complaints = occurrences(service, "The state folder's disk is full");
    await disk.leave(room, pid);
    await pipeline.sql(`
      insert into customers select n, repeat(md5(n::text), 4), md5(n::text), 'OR'
      from generate_series(${index + 1} * 10000, ${index + 1} * 10000 + 4999) n;
      insert into orders select customer_id, 1, customer_id from customers on conflict do nothing`);
    await logged(service, "The state folder's disk is full", complaints + 2);
    expect([before, await rig.postgresRows()]).toContainEqual(await rig.lakeRows());

    await disk.leave(Infinity, pid);
    await rig.expectCaughtUp(service);
  }
  expect(service.output).toContain('Free some space');
  expect(await service.stop()).toBe(0);
});

/** A file system of its own where this user may mount one, and otherwise a limit on the size of a process's files. */
async function smallDisk(folder: string): Promise<{ leave(bytes: number, pid: string): Promise<void> }> {
  await mkdir(folder, { recursive: true });
  if (spawnSync('mount', ['-t', 'tmpfs', '-o', 'size=32m', 'tmpfs', folder]).status !== 0) {
    return {
      leave: async (bytes, pid) =>
        void execFileSync('prlimit', ['--pid', pid, `--fsize=${bytes === Infinity ? 'unlimited' : bytes >> 1}:`]),
    };
  }
  onTestFinished(() => void execFileSync('umount', ['--lazy', folder]));
  const filler = join(folder, 'filler');
  return {
    async leave(bytes) {
      if (bytes === Infinity) return rm(filler);
      const { bavail, bsize } = await statfs(folder);
      await writeFile(filler, Buffer.alloc(Math.max(bavail * bsize - bytes, 0)));
    },
  };
}
