import { once } from 'node:events';
import { symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { expect, onTestFinished, test } from 'vitest';
import { execute } from '../../src/demo/programs.js';
import { tryLock } from '../../src/state/lock.js';
import { temporaryFolder } from '../support/folder.js';

const BUILT = new URL('../../dist/state/lock.js', import.meta.url).href;
const attempt = (folder: string) =>
  `import(${JSON.stringify(BUILT)}).then(({ tryLock }) => tryLock(${JSON.stringify(folder)})).then(Boolean)`;

async function takenByProcess(folder: string): Promise<boolean> {
  return JSON.parse((await execute(process.execPath, ['-e', `${attempt(folder)}.then(console.log)`])).stdout);
}

/** The thread keeps what it takes until it is terminated. */
async function takeInThread(folder: string) {
  const report = `(taken) => require('node:worker_threads').parentPort.on('message', () => {}).postMessage(taken)`;
  const thread = new Worker(`${attempt(folder)}.then(${report})`, { eval: true });
  onTestFinished(async () => void (await thread.terminate()));
  const [taken] = await once(thread, 'message');
  return { taken, thread };
}

test('a folder has one holder, whatever the path, the thread or the process, and a refused taker frees nothing', async () => {
  const folder = await temporaryFolder();
  const link = join(await temporaryFolder(), 'link');
  await symlink(folder, link);

  const holders = (await Promise.all([folder, link, folder].map(tryLock))).filter((unlock) => unlock !== undefined);

  expect(holders).toHaveLength(1);
  expect((await takeInThread(link)).taken).toBe(false);
  expect(await takenByProcess(folder)).toBe(false);
  holders[0]!();
  expect(await takenByProcess(folder)).toBe(true);
});

test('the end of a thread frees its folder', async () => {
  const folder = await temporaryFolder();
  const { taken, thread } = await takeInThread(folder);
  expect(taken).toBe(true);
  expect(await tryLock(folder)).toBeUndefined();

  await thread.terminate();

  const unlock = await tryLock(folder);
  expect(unlock).toBeDefined();
  unlock!();
});
