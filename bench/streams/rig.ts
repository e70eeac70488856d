import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { stringify } from 'yaml';
import { PrivateKafka } from '../../scripts/private-kafka.js';
import type { Child } from '../../src/demo/child.js';
import { CLI_FILE } from '../../src/demo/cli.js';
import type { Defer } from '../../src/demo/interruptible.js';
import type { Driver } from '../../test/support/engines/driver.js';
import { Judge, librdkafka, newName } from '../../test/support/kafka-judge.js';
import { launch, measure } from '../measure.js';
import { peerDriver } from '../peers/driver.js';

export const EXAMPLE = fileURLToPath(new URL('../../examples/wiki-enrichment', import.meta.url));
/** Of the input, and of Flink's output. It is what lakejoin writes. */
export const COMPRESSION = 'none';
const PARTITIONS = 4;
const SAMPLES = 20_000;
const POLL_MS = 150;
const PATIENCE_MS = 600_000;

export interface Input {
  readonly topic: string;
  readonly events: number;
}

/** One run of one engine. */
export interface Job {
  readonly input: Input;
  readonly output: string;
  readonly group: string;
}

/** When the broker appended how many committed messages, in order of time. */
export type Appends = readonly (readonly [timeMs: number, messages: number])[];

/** A broker, and librdkafka to fill and to check its topics. */
export class StreamRig {
  private constructor(
    readonly folder: string,
    readonly brokers: readonly string[],
    readonly judge: Judge,
    private readonly topics: Driver,
    private readonly interrupted: AbortSignal,
  ) {}

  /** Without `brokers`, it starts one. */
  static async start(defer: Defer, interrupted: AbortSignal, brokers?: readonly string[]): Promise<StreamRig> {
    const folder = await mkdtemp(join(tmpdir(), 'lakejoin-bench-'));
    defer(() => rm(folder, { recursive: true, force: true }));
    if (!brokers) {
      const kafka = await PrivateKafka.create({ forSpeed: true });
      defer(() => kafka.destroy());
      brokers = kafka.access.brokers;
    }
    const samples = join(folder, 'samples.tsv');
    await measure({ program: process.execPath, args: [join(EXAMPLE, 'events.mjs'), String(SAMPLES)] }, samples);
    const judge = await Judge.open(brokers);
    defer(() => judge.close());
    const args = [brokers.join(), String(PARTITIONS), samples];
    const topics = peerDriver(new URL('topics.py', import.meta.url), await librdkafka(), args);
    defer(() => topics.close());
    return new StreamRig(folder, brokers, judge, topics, interrupted);
  }

  async fill(events: number): Promise<Input> {
    const topic = await this.judge.createTopic(PARTITIONS);
    await this.topics.call('fill', { topic, count: events, compression: COMPRESSION });
    return { topic, events };
  }

  async withJob<Result>(input: Input, work: (job: Job) => Promise<Result>): Promise<Result> {
    const output = await this.judge.createTopic(PARTITIONS, { 'message.timestamp.type': 'LogAppendTime' });
    return work({ input, output, group: newName() }).finally(() => this.judge.deleteTopic(output));
  }

  /** Starts `lakejoin run` on the example's job, with that function if there is one. */
  async lakejoin(job: Job, memoryMb: number, fn?: object, env = {}): Promise<{ child: Child; pid: number }> {
    const call = 'with_bodies(trace_id, revision.content_slots)';
    const columns = fn ? `* replace (struct_update(revision, content_slots := ${call}) as revision)` : '*';
    const config = {
      name: job.group,
      memory: `${memoryMb}MB`,
      http: false,
      kafka: { brokers: this.brokers },
      topics: {
        page_change: { topic: job.input.topic, schema: join(EXAMPLE, 'page_change.json') },
        output: { topic: job.output },
      },
      functions: fn && { with_bodies: { returns: 'page_change.revision.content_slots', ...fn } },
      streams: {
        output: { group: job.group, query: `select ${columns} from page_change where meta.domain <> 'canary'` },
      },
    };
    const file = join(this.folder, `${job.group}.yaml`);
    await writeFile(file, stringify(config));
    return launch('lakejoin', {
      program: process.execPath,
      args: [...process.execArgv.filter((it) => it.startsWith('--cpu-prof')), CLI_FILE, '-c', file, 'run'],
      env,
    });
  }

  /** Waits until the engine has committed the output of so many events. `poll` runs a few times a second. */
  async awaitCommitted(job: Job, engine: Child, events: number, poll = (): void => undefined): Promise<void> {
    const wait = (condition: () => Promise<boolean>): Promise<void> =>
      engine.waitFor('it had committed its output', () => this.#pace(poll, condition), PATIENCE_MS);
    await wait(async () => Object.values(await this.#offsets(job)).reduce((sum, it) => sum + it, 0) >= events);
    // Flink commits its offsets apart from its output.
    const written = await this.#ends(job, false);
    await wait(async () => (await this.#ends(job, true)).every((end, partition) => end >= written[partition]!));
  }

  /** Fails unless the output is exactly that of the events below the group's offsets, with `body` in each slot. */
  async check(job: Job, body: string | null = null): Promise<Appends> {
    return this.topics.call('check', { topic: job.output, offsets: await this.#offsets(job), body });
  }

  async #pace(poll: () => void, condition: () => Promise<boolean>): Promise<boolean> {
    await sleep(POLL_MS, undefined, { signal: this.interrupted });
    poll();
    return condition();
  }

  async #offsets(job: Job): Promise<Record<number, number>> {
    try {
      return await this.judge.offsets(job.group, job.input.topic);
    } catch (error) {
      // A new broker makes its topic of offsets when it is first asked.
      if (!String(error).includes('COORDINATOR')) throw error;
      await sleep(POLL_MS, undefined, { signal: this.interrupted });
      return this.#offsets(job);
    }
  }

  #ends({ output }: Job, committed: boolean): Promise<number[]> {
    return this.topics.call('ends', { topic: output, committed });
  }
}
