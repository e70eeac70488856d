import { controlPrefix, type Head, headKey } from '../../src/commit/head.js';
import type { Bucket } from './memory-store.js';
import { type CommitContent, type DataContent, numbers, PIPELINE, type Progress, rowsAsOf, TABLES } from './model.js';

/** Looks at the bucket after every change, as an ideal reader would. */
export class Invariants {
  readonly violations: string[] = [];
  head: Head<Progress> | undefined;
  readonly #bucket: Bucket;
  /** Every object that a table has ever had. */
  readonly #history = new Map<string, { readonly body: Buffer; isDeleted: boolean }>();
  readonly #tables = new Map(TABLES.map((name) => [name, new Map<string, DataContent | CommitContent>()]));
  readonly #positions = new Map<string, number>();

  constructor(bucket: Bucket) {
    this.#bucket = bucket;
    bucket.onChange = (key) => {
      if (key === headKey(PIPELINE)) this.#checkHead();
      else if (!key.startsWith(controlPrefix(PIPELINE))) this.#checkTable(key);
    };
  }

  get decided(): number {
    return this.head?.progress?.position ?? 0;
  }

  require(holds: boolean, violation: string): void {
    if (!holds) this.violations.push(violation);
  }

  /** The source forgets what is acknowledged. */
  acknowledge({ position }: Progress): void {
    this.require(position <= this.decided, `position ${position} was acknowledged before it was decided`);
  }

  /** Once a lone writer has recovered, compacted and cleaned everything, and every late request has landed. */
  checkAtRest(): void {
    for (const [name, contents] of this.#tables) {
      const position = this.#positions.get(name);
      this.require(position === this.decided, `${name} is at ${position}, but ${this.decided} was decided`);
      this.require(contents.size === 2, `${name} keeps more than a base file and a commit: ${[...contents.keys()]}`);
    }
    this.checkNothingStaged();
  }

  checkNothingStaged(): void {
    const staged = this.#bucket.keys(`${controlPrefix(PIPELINE)}staging/`);
    this.require(staged.length === 0, `${staged.length} staged files were left behind`);
  }

  #checkHead(): void {
    const before = this.head;
    const position = this.decided;
    const head = JSON.parse(this.#bucket.objects.get(headKey(PIPELINE))!.body.toString()) as Head<Progress>;
    this.head = head;
    this.require(this.decided >= position, `the head went back from ${position} to ${this.decided}`);
    const isTakeover = head.lease !== null && head.lease.holder !== before?.lease?.holder;
    this.require(head.epoch >= (before?.epoch ?? 0) + Number(isTakeover), `epoch ${head.epoch} was used again`);
  }

  #checkTable(key: string): void {
    const name = key.slice(0, key.indexOf('/'));
    const contents = this.#tables.get(name)!;
    const [body, earlier] = [this.#bucket.objects.get(key)?.body, this.#history.get(key)];
    if (body && earlier) {
      this.require(!earlier.isDeleted, `${key} came back after it was cleaned`);
      return this.require(body.equals(earlier.body), `${key} was overwritten with other contents`);
    }
    if (body) this.#history.set(key, { body, isDeleted: false });
    else earlier!.isDeleted = true;
    if (key.endsWith('.properties')) return;
    if (body) contents.set(key, JSON.parse(body.toString()));
    else contents.delete(key);
    this.#checkRows(name, [...contents.values()]);
  }

  #checkRows(name: string, contents: readonly (DataContent | CommitContent)[]): void {
    const timeline = contents.filter((content) => 'position' in content);
    const files = contents.filter((content) => 'rows' in content);
    for (const { instant, position } of timeline) {
      const rows = rowsAsOf(instant, timeline, files).join();
      this.require(
        rows === numbers(0, position).join(),
        `${name} as of ${instant} is at ${position} but holds ${rows}`,
      );
    }
    for (const { group, baseInstant } of files) {
      const hasBase = files.some((file) => file.group === group && file.instant === baseInstant);
      this.require(hasBase, `${name} has a log of ${group} without its base file`);
    }
    const position = Math.max(0, ...timeline.map((commit) => commit.position));
    this.require(position <= this.decided, `${name} shows position ${position}, which was not decided`);
    this.require(position >= (this.#positions.get(name) ?? 0), `${name} went back to position ${position}`);
    this.#positions.set(name, position);
  }
}
