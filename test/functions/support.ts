import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import type { Config } from '../../src/config/config.js';
import type { FunctionConfig } from '../../src/config/kafka-config.js';
import { openFunctions } from '../../src/functions/open.js';
import type { Host } from '../../src/host.js';

type Program = FunctionConfig['program'];

export const FOLDER = fileURLToPath(new URL('programs', import.meta.url));
export const MODULE: Program = { module: `${FOLDER}/module.mjs` };
export const SIMPLE = command('python3', 'simple.py');
export const OVERLAPPING = command(process.execPath, 'overlapping.mjs');

export function command(...words: string[]): Program {
  return { command: words, folder: FOLDER };
}

export function configOf(program: Program, settings: Partial<FunctionConfig> = {}): FunctionConfig {
  const defaults = { name: 'f', returns: 'JSON', concurrency: 8, timeoutMs: 60_000, retries: 0, backoffMs: 1 };
  return { ...defaults, program, ...settings };
}

export function hostOf(functions: FunctionConfig[], logged: string[] = []): Host {
  const write = (fields: object, message: string) => void logged.push(`${message} ${JSON.stringify(fields)}`);
  const log = { debug: write, info: write, warn: write, error: write };
  return { config: { functions } as unknown as Config, log, stop: new AbortController().signal };
}

/** `call` gives the parsed result, or the outcome if that is a failure. */
export function open(program: Program, settings: Partial<FunctionConfig> = {}) {
  const logged: string[] = [];
  const host = hostOf([configOf(program, settings)], logged);
  const { functions, close } = openFunctions(host);
  onTestFinished(close);
  const fn = functions.get('f')!;
  const raw = (args: string) => fn.call(args, host.stop);
  const call = async (...args: unknown[]) => {
    const outcome = await raw(JSON.stringify(args));
    return 'json' in outcome ? JSON.parse(outcome.json) : outcome;
  };
  return { fn, raw, call, logged, close };
}

export function failure(text: string) {
  return { failure: text };
}

/** An orphan that nobody has reaped is not running. */
export function isRunning(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return process.platform !== 'linux' || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}
