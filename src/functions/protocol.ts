import { isUtf8 } from 'node:buffer';
import { memberText } from './exact-json.js';
import type { Outcome } from './user-function.js';

/**
 * One JSON object a line. A program is sent `{id, args}`, and answers `{id, result}` or `{id, error}`.
 *
 * The runner of a module also says `{ready}` once it has loaded it, and confirms each `{cancel: id}` at once with
 * `{cancelled: id}`, which shows that it is not stuck. It is sent more calls than `concurrency`, starts the next of
 * them whenever it has answered one, and answers all, even those that were cancelled.
 */
export type Reply =
  | { readonly kind: 'answer'; readonly id: number; readonly outcome: Outcome }
  | { readonly kind: 'cancelled'; readonly id: number }
  | { readonly kind: 'ready' }
  | { readonly kind: 'stray' };

export const LONGEST_LINE_MIB = 32;
/** A module's stdin and stdout stay its own. */
export const RUNNER_FD = 3;

const USUAL_START = /^\{"id": ?(\d+), ?"result": ?/;

export function callLine(id: number, args: string): string {
  // JSON has line breaks only between tokens.
  return `{"id":${id},"args":${args.replace(/[\r\n]/g, ' ')}}\n`;
}

export function cancelLine(id: number): string {
  return `{"cancel":${id}}\n`;
}

export function readReply(bytes: Buffer): Reply {
  const line = bytes.toString().trim();
  const [start, digits] = USUAL_START.exec(line) ?? [];
  const answer = (id: unknown, outcome: Outcome): Reply => ({ kind: 'answer', id: Number(id), outcome });
  const result = (json: string): Outcome => (isUtf8(bytes) ? { json } : { failure: 'its answer is not UTF-8' });
  if (start && line.endsWith('}')) {
    const json = line.slice(start.length, -1);
    if (parse(json) !== undefined) return answer(digits, result(json));
  }
  const reply = parse(line) as Record<string, unknown> | null | undefined;
  if (!reply) return start ? answer(digits, { failure: 'its answer is not valid JSON' }) : { kind: 'stray' };
  const { id, error, cancelled } = reply;
  if (reply.ready === true) return { kind: 'ready' };
  if (typeof cancelled === 'number') return { kind: 'cancelled', id: cancelled };
  if (typeof id !== 'number') return { kind: 'stray' };
  if (error !== undefined && error !== null) {
    return answer(id, { failure: typeof error === 'string' ? error : JSON.stringify(error) });
  }
  return 'result' in reply ? answer(id, result(memberText(line, 'result')!)) : { kind: 'stray' };
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
