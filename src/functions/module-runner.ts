// The program that serves a user's module. In a process of its own, a module that throws, spins, leaks or exits can be
// ended and started again. A worker thread cannot be stopped inside a native call, and shares the fate of the process.
import { Socket } from 'node:net';
import { pathToFileURL } from 'node:url';
import { messageOf } from '../errors.js';
import { parseExact, stringifyExact } from './exact-json.js';
import { onLines } from './lines.js';
import { RUNNER_FD } from './protocol.js';

type Exported = (this: Context, ...args: unknown[]) => unknown;
type Request = { readonly id: number; readonly args: unknown[] } | { readonly cancel: number };

/** A call's `this`. */
class Context {
  readonly #controller: AbortController;

  constructor(controller: AbortController) {
    this.#controller = controller;
  }

  /** Node makes a signal when it is first asked for, which costs more than the rest of a call. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }
}

const concurrency = Number(process.env.LAKEJOIN_CONCURRENCY);
/** By id, in order. A call that was cancelled here has no arguments. */
const waiting = new Map<number, unknown[] | undefined>();
const running = new Map<number, AbortController>();
const channel = new Socket({ fd: RUNNER_FD });
channel.on('error', () => process.exit()).on('end', () => process.exit());

const exported = await load(process.argv[2]!);
channel.write('{"ready":true}\n');
// Each starts in a turn of its own, so that a function that computes is answered before the next call holds the thread.
onLines(channel, Infinity, (line) => setImmediate(serve, line));

async function load(path: string): Promise<Exported> {
  try {
    const { default: found } = (await import(pathToFileURL(path).href)) as { default?: unknown };
    if (typeof found === 'function') return found as Exported;
    console.error(`${path} has no default export that is a function.`);
  } catch (error) {
    // Only as an uncaught error does it come with its file and line.
    if (error instanceof SyntaxError) throw error;
    console.error(describe(error));
  }
  process.exit(1);
}

function serve(line: Buffer): void {
  const request = parseExact(line.toString()) as Request;
  if ('args' in request) {
    waiting.set(request.id, request.args);
    return startNext();
  }
  channel.write(`{"cancelled":${request.cancel}}\n`);
  if (waiting.has(request.cancel)) waiting.set(request.cancel, undefined);
  running.get(request.cancel)?.abort();
}

function startNext(): void {
  if (running.size >= concurrency || waiting.size === 0) return;
  const [id, args] = waiting.entries().next().value!;
  waiting.delete(id);
  void call(id, args);
}

async function call(id: number, args: unknown[] | undefined): Promise<void> {
  const controller = new AbortController();
  running.set(id, controller);
  try {
    if (!args) throw new Error('It was cancelled.');
    channel.write(`{"id":${id},"result":${stringifyExact(await exported.apply(new Context(controller), args))}}\n`);
  } catch (error) {
    channel.write(`${JSON.stringify({ id, error: describe(error) })}\n`);
  } finally {
    running.delete(id);
    if (waiting.size > 0) setImmediate(startNext);
  }
}

/** `fetch` says only "fetch failed", and has the reason as its cause. */
function describe(error: unknown): string {
  if (!(error instanceof Error)) return typeof error === 'object' ? stringifyExact(error) : messageOf(error);
  const message = messageOf(error) || error.name;
  return error.cause === undefined ? message : `${message}: ${messageOf(error.cause)}`;
}
