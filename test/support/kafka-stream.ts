import { execFile } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { Child } from '../../src/demo/child.js';
import { CLI_FILE } from '../../src/demo/cli.js';
import { temporaryFolder } from './folder.js';
import { brokers, type Judge, newName, openJudge, type Sent } from './kafka.js';
import type { Outcome } from './pipeline.js';
import { PATIENT } from './watch.js';

export interface StreamSetup {
  readonly partitions?: number;
  readonly outputPartitions?: number;
  readonly outputSettings?: Record<string, string>;
  readonly start?: 'earliest' | 'latest';
  /** Over `events(n, text)`. By default all of it. */
  readonly query?: string;
  /** The text of a module, and the other keys of the function `f`, which returns text. */
  readonly function?: { readonly source: string; readonly [key: string]: unknown };
  readonly cluster?: readonly string[];
}

/** One stream from a new topic to another, driven through the built CLI. */
export class TestStream {
  #sent = 0;

  private constructor(
    public judge: Judge,
    readonly folder: string,
    readonly input: string,
    readonly output: string,
    readonly config: Record<string, any>,
  ) {}

  static async create(setup: StreamSetup = {}): Promise<TestStream> {
    const {
      partitions = 1,
      outputPartitions = partitions,
      cluster = brokers(),
      query = 'select * from events',
    } = setup;
    const [judge, folder] = [await openJudge(cluster), await temporaryFolder()];
    const input = await judge.createTopic(partitions, {}, { replicas: cluster.length });
    const output = await judge.createTopic(outputPartitions, setup.outputSettings, { replicas: cluster.length });
    const { source, ...keys } = setup.function ?? {};
    if (source) await writeFile(join(folder, 'f.mjs'), source);
    const stream = new TestStream(judge, folder, input, output, {
      name: newName(),
      http: false,
      kafka: { brokers: cluster },
      topics: {
        events: { topic: input, start: setup.start, columns: { n: 'bigint', text: 'varchar' } },
        out: { topic: output },
      },
      functions: source && { f: { module: './f.mjs', returns: 'varchar', ...keys } },
      streams: { out: { query } },
    });
    await stream.configure(() => undefined);
    return stream;
  }

  get group(): string {
    return `lakejoin.${this.config.name}.out`;
  }

  async configure(change: (config: Record<string, any>) => unknown): Promise<void> {
    change(this.config);
    await writeFile(join(this.folder, 'lakejoin.yaml'), stringify(this.config));
  }

  /** Events with rising numbers, over a few keys. */
  events(count: number): Sent[] {
    return Array.from({ length: count }, () => ({ key: `k${this.#sent % 23}`, value: { n: this.#sent++, text: 'a' } }));
  }

  send(count: number): Promise<void> {
    return this.judge.produce(this.input, this.events(count));
  }

  async numbers(): Promise<number[]> {
    return (await this.judge.values(this.output)).map(({ n }) => n);
  }

  attempt(...args: string[]): Promise<Outcome> {
    return new Promise((resolve) => {
      const child = execFile(process.execPath, [CLI_FILE, ...args], { cwd: this.folder }, (_, stdout, stderr) =>
        resolve({ code: child.exitCode ?? -1, stdout, stderr }),
      );
      onTestFinished(() => void child.kill('SIGKILL'));
    });
  }

  /** `run --once`, which must succeed. Gives its log. */
  async sync(): Promise<string> {
    const { code, stderr } = await this.attempt('run', '--once');
    expect(code, stderr).toBe(0);
    return stderr;
  }

  /** Starts the service. It is killed when the test ends. */
  start(env: NodeJS.ProcessEnv = {}): Child {
    const child = new Child(
      process.execPath,
      [CLI_FILE, 'run'],
      { cwd: this.folder, env: { ...process.env, ...env } },
      'lakejoin',
    );
    onTestFinished(async () => void (await child.stop('SIGKILL')));
    return child;
  }

  /** Waits until the group has members with so many partitions each. */
  async shared(...sizes: number[]): Promise<void> {
    const found = async () => (await this.judge.members(this.group).catch(() => [])).map((it) => it.length).sort();
    await expect.poll(found, PATIENT).toEqual(sizes);
  }

  /** Waits for the output to be the committed input: each key's events once, in order, and in one partition. */
  async expectCopied(): Promise<void> {
    const input = await this.judge.read(this.input);
    const last = new Map(input.map(({ partition, offset }) => [partition, offset]));
    const isCommitted = async () => {
      const offsets = await this.judge.offsets(this.group, this.input);
      return [...last].every(([partition, offset]) => offsets[partition]! > offset);
    };
    await expect.poll(isCommitted, PATIENT).toBe(true);
    await expect.poll(async () => (await this.numbers()).length, PATIENT).toBeGreaterThanOrEqual(input.length);
    const byKey = (messages: typeof input) => {
      const numbers: Record<string, number[]> = {};
      for (const { partition, key, value } of messages)
        (numbers[`${partition} ${key}`] ??= []).push(JSON.parse(value!).n);
      return numbers;
    };
    expect(byKey(await this.judge.read(this.output))).toEqual(byKey(input));
  }
}

export function logged(child: Child, text: string): Promise<void> {
  return child.waitFor(`it logged "${text}"`, async () => child.output.includes(text));
}
