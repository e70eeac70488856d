import { spawn } from 'node:child_process';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { checkFunctions } from '../../src/functions/check.js';
import { Findings } from '../../src/setup/findings.js';
import { temporaryFolder } from '../support/folder.js';
import { command, configOf, failure, hostOf, isRunning, MODULE, open, OVERLAPPING, SIMPLE } from './support.js';

const PATIENCE = { timeout: 60_000 };

test.each([
  ['a module that exits', MODULE, ['exit'], 'its process exited with code 3'],
  ['a module that throws outside its promise', MODULE, ['throwOutside'], 'its process exited with code 1'],
  ['a module that spins', MODULE, ['spin'], 'it timed out after 1500 ms, and blocked its thread'],
  ['a program that exits', SIMPLE, ['exit'], 'its process exited with code 3'],
  ['a program that hangs', SIMPLE, ['wait', 1e6], 'it timed out after 1500 ms'],
  ['a concurrent program that spins', OVERLAPPING, ['spin'], 'it timed out after 1500 ms'],
  ['a line without end', SIMPLE, ['flood'], 'it wrote a line of more than 32 MiB'],
])('%s fails the guilty call alone, even without retries', async (_, program, poison, reason) => {
  const { call, fn } = open(program, { concurrency: 4, timeoutMs: poison[0] === 'flood' ? 60_000 : 1500 });
  const calls = [['wait', 30, 0], ['wait', 30, 1], poison, ['wait', 30, 3], ['wait', 30, 4], ['wait', 30, 5]];

  expect(await Promise.all(calls.map((args) => call(...args)))).toEqual([0, 1, failure(reason), 3, 4, 5]);
  expect(fn.totals).toMatchObject({ calls: 6, failures: 1, running: 0 });
});

test('a call is not blamed for what an earlier one left behind', async () => {
  const { call, logged } = open(MODULE, { concurrency: 1 });

  expect(await Promise.all([call('throwLater'), call('wait', 200, 'innocent')])).toEqual([null, 'innocent']);
  expect(logged.join()).toContain('SyntaxError');
});

test('a program that never reads times out', async () => {
  const { call } = open(command('sleep', '1000'), { timeoutMs: 50 });

  expect(await call('x'.repeat(2 ** 22))).toEqual(failure('it timed out after 50 ms'));
});

test('what cannot be run rejects every call and fails the check, without blaming a message', async () => {
  const folder = await temporaryFolder();
  const module = async (name: string, text: string) => {
    await writeFile(join(folder, name), text);
    return { module: join(folder, name) };
  };
  const cases = [
    [
      command('no-such-program', '--token=hunter2'),
      /^The function \w+ cannot be run: no-such-program was not found\.$/,
    ],
    [command('./simple.py'), /may not be executed/],
    [command('sh', '-c', 'echo no such package >&2; exit 1'), /exited with code 1\. It printed:\nno such package/],
    [command('true'), /exited with code 0/],
    [{ module: join(folder, 'absent.mjs') }, /Cannot find module/],
    [await module('typo.mjs', '\nexport default ('), /typo\.mjs:2[^]*SyntaxError/],
    [await module('bare.mjs', 'export const f = 1'), /no default export/],
  ] as const;

  for (const [program, message] of cases) {
    for (const concurrency of 'module' in program ? [2] : [1, 2]) {
      const { call } = open(program, { concurrency });
      const reason = expect.objectContaining({ kind: 'config', message: expect.stringMatching(message) });
      expect(await Promise.allSettled([call(1), call(2), call(3)])).toEqual(
        Array(3).fill({ status: 'rejected', reason }),
      );
    }
  }
  const check = async (programs: readonly (typeof MODULE)[]) => {
    const host = hostOf(programs.map((program, index) => configOf(program, { name: `f${index}` })));
    const findings = new Findings(host.stop);
    await checkFunctions(host, findings);
    return findings.all;
  };
  expect(await check([...cases.map(([program]) => program), MODULE])).toMatchObject(
    cases.map(([, message]) => ({ status: 'problem', message: expect.stringMatching(message) })),
  );
  expect(await check([MODULE, SIMPLE])).toMatchObject([{ subject: 'functions', status: 'ok' }]);
});

test.each(['close', 'kill -9'])('after %s, a spinning function and what it started are gone', async (how) => {
  const file = join(await temporaryFolder(), 'pids');
  let end: () => unknown;
  if (how === 'close') {
    const { call, close } = open(MODULE);
    const rejected = expect(call('spin', file)).rejects.toThrow('was stopped');
    end = () => Promise.all([close(), rejected]);
  } else {
    const script = `
      import { Caller } from '${new URL('../../dist/functions/caller.js', import.meta.url)}';
      new Caller(${JSON.stringify(configOf(MODULE))}, console).call(process.argv[1], new AbortController().signal);`;
    const parent = spawn(process.execPath, ['--input-type=module', '-e', script, JSON.stringify(['spin', file])]);
    end = () => parent.kill('SIGKILL');
    onTestFinished(() => void end());
  }
  await expect.poll(() => readFile(file, 'utf8'), PATIENCE).toContain('\n');
  const pids = (await readFile(file, 'utf8')).split(' ').map(Number);
  expect(pids.map(isRunning)).toEqual([true, true]);

  await end();

  await expect.poll(() => pids.map(isRunning), PATIENCE).toEqual([false, false]);
});
