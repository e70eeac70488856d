import { type ErrorKind, LakejoinError } from '../errors.js';
import { Unmet } from '../postgres/errors.js';

/** In the order of the report. Statements that are run in this order give a table its key before they publish it. */
const SUBJECTS = [
  'server',
  'role',
  'slot',
  'tables',
  'queries',
  'publication',
  'storage',
  'lake',
  'catalog',
  'kafka',
  'functions',
  'streams',
  'datasets',
  'jobs',
  'spark',
  'alerts',
  'state',
  'http',
] as const;

export type Subject = (typeof SUBJECTS)[number];

export interface Finding {
  readonly subject: Subject;
  /** A check is skipped if a problem that is reported elsewhere stands in its way. */
  readonly status: 'ok' | 'warning' | 'problem' | 'skipped';
  readonly message: string;
  readonly remedy?: string;
  readonly kind?: ErrorKind;
  /** What an administrator of Postgres can run to solve a problem. */
  readonly sql?: readonly string[];
}

/** Collects what `check` finds, so that no problem hides another. */
export class Findings {
  readonly #found = new Map<string, Finding>();

  constructor(readonly stop: AbortSignal) {}

  get all(): Finding[] {
    return SUBJECTS.flatMap((subject) => [...this.#found.values()].filter((it) => it.subject === subject));
  }

  /** Whether no check of these subjects has failed or been skipped. */
  areSound(...subjects: Subject[]): boolean {
    return !this.all.some((it) => subjects.includes(it.subject) && ['problem', 'skipped'].includes(it.status));
  }

  /** Says that all is well, unless it has been found otherwise. */
  pass(subject: Subject, message: string): void {
    if (this.areSound(subject)) this.#add({ subject, status: 'ok', message });
  }

  warn(subject: Subject, message: string, remedy: string): void {
    this.#add({ subject, status: 'warning', message, remedy });
  }

  skip(subject: Subject, message: string): void {
    this.#add({ subject, status: 'skipped', message });
  }

  fail(subject: Subject, ...problems: LakejoinError[]): void {
    for (const problem of problems) {
      const { message, remedy, kind } = problem;
      const sql = problem instanceof Unmet ? problem.statements : [];
      this.#add({ subject, status: 'problem', message, remedy, kind, sql });
    }
  }

  /** Gives the work's result, or records why it failed. */
  async attempt<Result>(subject: Subject, work: () => Promise<Result>): Promise<Result | undefined> {
    try {
      return await work();
    } catch (error) {
      if (this.stop.aborted || !(error instanceof LakejoinError)) throw error;
      this.fail(subject, error);
      return undefined;
    }
  }

  #add(finding: Finding): void {
    this.#found.set(`${finding.subject} ${finding.message}`, finding);
  }
}
