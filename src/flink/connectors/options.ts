import { Mistake } from '../../config/mistake.js';
import { each, type Place, refuse } from '../refusal.js';
import type { Report } from '../report.js';
import type { Option } from '../syntax/create-table.js';

/** A table's options, or the job's settings. It knows which have been read, so that none is ignored in silence. */
export class Options {
  readonly #all: ReadonlyMap<string, Option>;
  readonly #read = new Set<string>();
  readonly #dropped = new Set<string>();

  constructor(
    readonly owner: string,
    readonly at: Place,
    all: ReadonlyMap<string, Option>,
  ) {
    this.#all = all;
  }

  /** The value of the first of these spellings that is there. */
  get(...keys: string[]): string | undefined {
    for (const key of keys) this.#read.add(key);
    return keys.map((key) => this.#all.get(key)?.value).find((value) => value !== undefined);
  }

  /** A choice, in lower case. */
  word(...keys: string[]): string | undefined {
    return this.get(...keys)
      ?.trim()
      .toLowerCase();
  }

  required(key: string): string {
    return this.get(key) || this.refuse(key, 'is missing.');
  }

  /** Holds a value to one of the config's own rules, whose words quote nothing. */
  check(key: string, rule: () => unknown): void {
    try {
      rule();
    } catch (error) {
      if (!(error instanceof Mistake)) throw error;
      this.refuse(key, `${error.problem}.`);
    }
  }

  refuse(key: string, problem: string): never {
    refuse(this.#all.get(key)?.at ?? this.at, `The option ${shown(key)} of ${this.owner} ${problem}`);
  }

  /** Refuses a choice by its name. */
  refuseChoice(key: string, remedy: string): never {
    this.refuse(key, `is ${shown(this.get(key) ?? '')}, which is not translated. ${remedy}`.trim());
  }

  refuseAny(pattern: RegExp): void {
    each(this.#matching(pattern), (key) => this.refuse(key, 'changes the result, and is not translated.'));
  }

  /** For those that only tune Flink. Gives whether there are any. */
  drop(pattern: RegExp): boolean {
    const keys = this.#matching(pattern);
    for (const key of keys) this.#dropped.add(key);
    return keys.length > 0;
  }

  listLeftovers(report: Report): void {
    const unread = [...this.#all.keys()].filter((key) => !this.#read.has(key));
    for (const [list, isDropped] of [
      [report.dropped, true],
      [report.unknown, false],
    ] as const) {
      const options = unread.filter((key) => this.#dropped.has(key) === isDropped).map(shown);
      if (options.length > 0) list.push({ of: this.owner, options });
    }
  }

  #matching(pattern: RegExp): string[] {
    return [...this.#all.keys()].filter((key) => pattern.test(key));
  }
}

/** A misplaced quote can put a secret into a key. */
function shown(word: string): string {
  return /^[\w.-]{1,100}$/.test(word) ? word : '(not shown)';
}

export function namesIn(list: string | undefined, separator: string): string[] {
  return (list ?? '')
    .split(separator)
    .map((name) => name.trim())
    .filter(Boolean);
}
