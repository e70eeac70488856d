import { rm } from 'node:fs/promises';
import { expect, inject } from 'vitest';
import { readHead } from '../../src/commit/head.js';
import type { Child } from '../../src/demo/child.js';
import type { Bookmark, TopicProgress } from '../../src/topic-tables/progress.js';
import { Dice, rollsOf } from '../fuzz/dice.js';
import { readWithHudiRs } from '../support/hudi-rs.js';
import { brokers, type Judge, openJudge, type ProduceOptions, type Sent } from '../support/kafka.js';
import { expectSameRows, type PipelineOptions, TestPipeline } from '../support/pipeline.js';

export const COLUMNS = { id: 'integer', version: 'integer', region: 'varchar', note: 'varchar' };
export const ITEMS = { query: 'select * from events', key: ['id'], order_by: 'version', partition_by: ['region'] };

export function item(id: number | null, version: number | null, more: object = {}, partition = 0): Sent {
  return { partition, value: { id, version, region: 'north', note: `${id}.${version}`, ...more } };
}

/** Few keys and versions, so that late rows, ties and moves between regions are common. */
export function randomItems(seed: number, count: number, partitions = 3, versions = 8): Sent[] {
  const dice = new Dice(rollsOf(seed, 4 * count));
  return Array.from({ length: count }, (_, index) => {
    const more = { region: dice.pick(['north', 'south', 'a/b']), note: `${seed}.${index}` };
    return item(dice.below(60), dice.below(versions), more, dice.below(partitions));
  });
}

/** The topic `events`, the table `items` on MinIO, and a model of the table that librdkafka feeds. */
export class TopicRig {
  readonly model = new Map<number, any>();

  private constructor(
    readonly pipeline: TestPipeline,
    readonly judge: Judge,
    readonly topic: string,
  ) {}

  static async create(partitions: number, options: PipelineOptions = {}, settings: object = {}): Promise<TopicRig> {
    const judge = await openJudge();
    const topic = await judge.createTopic(partitions);
    const config = {
      ...(!options.sql && { source: undefined }),
      kafka: { brokers: brokers() },
      topics: { events: { topic, columns: COLUMNS, ...settings } },
      tables: { items: ITEMS },
      ...options.config,
    };
    return new TopicRig(await TestPipeline.create({ sql: '', storage: 'minio', ...options, config }), judge, topic);
  }

  /** Produces, and lets the model see all that is committed. */
  async produce(sent: readonly Sent[], options?: ProduceOptions): Promise<void> {
    await this.judge.produce(this.topic, sent, options);
    for (const { partition, offset, value } of await this.judge.read(this.topic)) {
      const row = { ...JSON.parse(value!), _kafka_partition: partition, _kafka_offset: offset };
      const old = this.model.get(row.id);
      const lead = old && (row.version - old.version || partition - old._kafka_partition || offset - old._kafka_offset);
      if (!old || lead > 0) this.model.set(row.id, row);
    }
  }

  async readWithHudiRs(table = 'items'): Promise<any[]> {
    const rows = await readWithHudiRs(`${this.pipeline.config.storage.url}/${table}`, { minio: inject('minio') });
    return rows.map((row) => Object.fromEntries(Object.entries(row).filter(([name]) => name !== 'operation_ts')));
  }

  /** Both hudi-rs and `lakejoin query` must give the model's rows. */
  async expectModel(): Promise<void> {
    expect(this.model.size).toBeGreaterThan(0);
    expectSameRows(await this.readWithHudiRs(), [...this.model.values()]);
    expectSameRows(await this.pipeline.query('select * exclude (operation_ts) from items'), [...this.model.values()]);
  }

  /** Each row's `note`, by key. */
  async notes(table = 'items'): Promise<string[]> {
    return (await this.pipeline.query(`select note from ${table} order by id`)).map(({ note }) => note);
  }

  get headName(): string {
    return `${this.pipeline.config.name}.topics`;
  }

  head() {
    return readHead<TopicProgress>(this.pipeline.store, this.headName).then((stored) => stored?.head);
  }

  /** Undefined while a commit is being published. */
  async bookmark(table = 'items'): Promise<Bookmark | undefined> {
    const head = await this.head();
    const placed = await Promise.all((head?.pending?.last ?? []).map((key) => this.pipeline.store.get(key)));
    return placed.every(Boolean) ? head?.progress?.tables[table] : undefined;
  }

  /** Trusts the watermark, so the checks that follow prove it too. */
  async caughtUp(service: Child, table = 'items'): Promise<void> {
    const now = Date.now() * 1000;
    await service.waitFor(
      `${table} caught up`,
      async () => ((await this.bookmark(table))?.watermark ?? 0) > now,
      60_000,
    );
  }

  /** As retention would. */
  async dropMessages(): Promise<void> {
    const ends = new Map((await this.judge.read(this.topic)).map(({ partition, offset }) => [partition, offset + 1]));
    for (const [partition, end] of ends) await this.judge.deleteRecords(this.topic, partition, end);
  }

  loseState(): Promise<void> {
    return rm(`${this.pipeline.stateFolder}.topics`, { recursive: true });
  }

  async expectFailure(args: string, code: number, ...patterns: (RegExp | string)[]): Promise<void> {
    const outcome = await this.pipeline.attempt(...args.split(' '));
    for (const pattern of patterns) expect(outcome.stderr + outcome.stdout).toMatch(pattern);
    expect(outcome.code).toBe(code);
  }
}
