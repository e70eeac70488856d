import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmod, readdir } from 'node:fs/promises';
import { expect, onTestFinished, test } from 'vitest';
import { CLI_FILE } from '../../src/demo/cli.js';
import { execute } from '../../src/demo/programs.js';
import { temporaryFolder } from '../support/folder.js';

/** Runs the demo as a terminal would: in a process group of its own. */
async function startDemo(env: NodeJS.ProcessEnv = {}) {
  const scratch = await temporaryFolder();
  await chmod(scratch, 0o755);
  const child = spawn(process.execPath, [CLI_FILE, 'demo'], {
    detached: true,
    env: { ...process.env, TMPDIR: scratch, ...env },
  });
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  const exitCode = once(child, 'close').then(([code]) => code);
  onTestFinished(async () => {
    child.kill();
    await exitCode;
  });
  return {
    child,
    output,
    exitCode,
    reach: (text: string) => expect.poll(() => output.stdout, { timeout: 120_000 }).toContain(text),
    async expectNothingLeft() {
      expect(await readdir(scratch)).toEqual([]);
      const groups = async () => (await execute('ps', ['-A', '-o', 'pgid='])).stdout.split('\n').map(Number);
      // Ctrl-C orphans the children of initdb, which end and are reaped a moment later.
      await expect.poll(groups, { timeout: 10_000 }).not.toContain(child.pid);
    },
  };
}

test('the demo shows the table after each change, and ends equal to Postgres', async () => {
  const demo = await startDemo();

  expect({ code: await demo.exitCode, stderr: demo.output.stderr }).toEqual({ code: 0, stderr: '' });

  const [, , loaded, ordered, moved, cancelled, both, compacted, compared] = demo.output.stdout.split(/^\d\. /m);
  expect(loaded).toMatch(/1\W+Alice\W+Seattle\W+WA\W+100\.5/);
  expect(loaded).toMatch(/2\W+Bob\W+Portland\W+OR\W+250/);
  expect(ordered).toMatch(/4\W+Alice\W+Seattle\W+WA\W+42/);
  expect(moved!.match(/Alice\W+Austin\W+TX/g)).toHaveLength(2);
  expect(moved).not.toContain('Seattle');
  expect(cancelled).toContain('Carol');
  expect(cancelled).not.toContain('Portland');
  expect(both).toMatch(/3\W+Carol\W+San Diego\W+CA\W+80\b[^]*5\W+Dan\W+Albany\W+NY\W+19\.99/);
  expect(compacted).toMatch(/\.log\.[^]*lakejoin compact[^]*\.parquet/);
  expect(compared).toContain('The lake equals Postgres: the same 4 rows');
  await demo.expectNothingLeft();
});

test.each(['1. Start', '3. Alice'])('Ctrl-C at "%s" ends the demo quietly and leaves nothing', async (step) => {
  const demo = await startDemo();
  await demo.reach(step);

  process.kill(-demo.child.pid!, 'SIGINT');

  expect({ code: await demo.exitCode, stderr: demo.output.stderr }).toEqual({ code: 130, stderr: '' });
  await demo.expectNothingLeft();
});

test('SIGTERM to the demo alone ends its servers too', async () => {
  const demo = await startDemo();
  await demo.reach('3. Alice');

  demo.child.kill('SIGTERM');

  expect(await demo.exitCode).toBe(143);
  await demo.expectNothingLeft();
});

test('a closed pipe, as in `lakejoin demo | head`, leaves nothing', async () => {
  const demo = await startDemo();
  await demo.reach('2. Describe');

  demo.child.stdout.destroy();

  await demo.exitCode;
  await demo.expectNothingLeft();
});

test('without Postgres programs the demo gives the remedy', async () => {
  const demo = await startDemo({ LAKEJOIN_PG_BIN: await temporaryFolder() });

  expect(await demo.exitCode).toBe(2);
  expect(demo.output.stderr).toContain('Set it to the bin folder of a Postgres server');
  await demo.expectNothingLeft();
});
