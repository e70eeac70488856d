import { randomUUID } from 'node:crypto';
import { LakejoinError } from '../errors.js';
import type { Store } from '../storage/store.js';

export const HEAD_FORMAT = 1;

/** Files that are decided but may not all be in place yet. File `n` of `data`, then `last`, is `<staging><n>`. */
export interface Pending {
  readonly staging: string;
  readonly data: readonly string[];
  /** Placed only after all of `data`. */
  readonly last: readonly string[];
}

/** The one object whose conditional write decides a commit, for all the tables of a pipeline. */
export interface Head<Progress> {
  readonly format: typeof HEAD_FORMAT;
  /** Random for each write, so that a writer whose reply was lost can tell whether the write landed. */
  readonly write: string;
  /** Random for each pipeline. */
  readonly pipeline: string;
  /** Counts the times that the lease was taken. */
  readonly epoch: number;
  /** `holder` is a process and `home` its state folder. */
  readonly lease: { readonly holder: string; readonly home: string } | null;
  readonly pending: Pending | null;
  /** The pipeline's own record of how far it is. */
  readonly progress: Progress | null;
  /** What the writer says of itself, for those who watch. Nothing is decided by it, and old heads have none. */
  readonly report?: unknown;
}

export interface StoredHead<Progress> {
  readonly head: Head<Progress>;
  readonly version: string;
}

/** The folder of a pipeline's own objects. */
export function controlPrefix(name: string): string {
  return `.lakejoin/${name}/`;
}

export function headKey(name: string): string {
  return `${controlPrefix(name)}head.json`;
}

export async function readHead<Progress>(store: Store, name: string): Promise<StoredHead<Progress> | undefined> {
  const object = await store.get(headKey(name));
  if (!object) return undefined;
  const where = `${store.url}/${headKey(name)}`;
  const head = parseHead<Progress>(object.body);
  if (!head) throw new DamagedHead(where);
  if (head.format !== HEAD_FORMAT) {
    throw new LakejoinError('fatal', `A newer lakejoin wrote ${where}.`, 'Upgrade lakejoin.');
  }
  return { head, version: object.version };
}

function parseHead<Progress>(body: Buffer): Head<Progress> | undefined {
  try {
    const head = JSON.parse(body.toString()) as Head<Progress>;
    if (head.format > HEAD_FORMAT) return head;
    const hasParts = [head.lease, head.pending, head.progress].every((part) => typeof part === 'object');
    const isWhole = hasParts && typeof head.pipeline === 'string' && Number.isInteger(head.epoch);
    return head.format === HEAD_FORMAT && isWhole ? head : undefined;
  } catch {
    return undefined;
  }
}

export class DamagedHead extends LakejoinError {
  constructor(where: string) {
    const remedy = 'Delete it, run `lakejoin teardown`, and then `lakejoin resync --new-source`.';
    super('fatal', `The head object ${where} is damaged.`, remedy);
  }
}

/** Another process is the writer now. */
export class LeaseLost extends LakejoinError {
  constructor() {
    super('unavailable', 'Another lakejoin process has taken over as the writer.', 'This one waits as a standby.');
  }
}

/** A key of its own, with which any process may try out the store's conditional writes. */
export function probeKey(name: string): string {
  return `${controlPrefix(name)}probe-${randomUUID()}`;
}
