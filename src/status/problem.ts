import { type ErrorKind, LakejoinError } from '../errors.js';

/** A failure as it may be stored and shown: it has no key or value of a row. */
export interface Problem {
  readonly kind: ErrorKind;
  readonly summary: string;
  readonly remedy: string;
  /** When it was first and last met, in ISO 8601. */
  readonly since: string;
  readonly latest: string;
}

/** For an error that has no summary of its own. */
const SUMMARIES: Readonly<Record<ErrorKind, string>> = {
  config: 'The config or a query is wrong.',
  unavailable: 'A source, storage or the disk is unavailable.',
  blocked: 'A row cannot be stored.',
  fatal: 'lakejoin cannot go on.',
};

const DEFECT = { kind: 'fatal', summary: 'lakejoin met a defect.', remedy: 'Please report it, with the log.' } as const;

/** It never reads the error's message. `previous` is the problem that stood until now, if any did. */
export function problemOf(error: unknown, previous: Problem | null): Problem {
  const { kind, summary = SUMMARIES[kind], remedy } = error instanceof LakejoinError ? error : DEFECT;
  const latest = new Date().toISOString();
  return { kind, summary, remedy, since: previous?.summary === summary ? previous.since : latest, latest };
}
