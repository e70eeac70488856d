import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll } from 'vitest';
import type { FunctionConfig } from '../../src/config/kafka-config.js';
import { Database } from '../../src/duckdb/database.js';
import { bindQuery, type BoundQuery } from '../../src/events/bind.js';
import { Transform } from '../../src/events/transform.js';
import type { UserFunction } from '../../src/functions/user-function.js';
import type { Message } from '../../src/kafka/message.js';
import type { Log } from '../../src/log.js';

export const NEVER = new AbortController().signal;

/** The types of the topic `t`: columns, or the text of a schema file. */
export type Types = Readonly<Record<string, string>> | string;

export interface FakeFunction extends UserFunction {
  /** The arguments of each call, in order. */
  readonly calls: string[];
}

/** A buffer or a string is the value itself, null is a tombstone, and anything else is written as JSON. */
export function messagesOf(values: readonly unknown[]): Message[] {
  return values.map((value, index) => ({
    partition: index % 3,
    offset: 2n ** 60n + BigInt(index),
    timestamp: 1_700_000_000_123n,
    key: Buffer.from(`key ${index}`),
    value:
      value === null || Buffer.isBuffer(value)
        ? value
        : Buffer.from(typeof value === 'string' ? value : JSON.stringify(value)),
    headers: [],
  }));
}

/** `answer` gets the parsed arguments. What it throws is a failed call. */
export function fakeFunction(name: string, returns: string, answer: (...args: never[]) => unknown): FakeFunction {
  const calls: string[] = [];
  return {
    config: { name, returns } as FunctionConfig,
    totals: { calls: 0, retries: 0, failures: 0, seconds: 0, running: 0 },
    calls,
    async call(args, signal) {
      calls.push(args);
      try {
        const result = await answer(...(JSON.parse(args) as never[]));
        return { json: Buffer.isBuffer(result) ? result.toString() : JSON.stringify(result) };
      } catch (error) {
        signal.throwIfAborted();
        return { failure: (error as Error).message };
      }
    },
  };
}

export class Rig {
  db!: Database;
  #folder = '';

  constructor(memoryBytes = 1e9) {
    beforeAll(async () => {
      this.#folder = await mkdtemp(join(tmpdir(), 'lakejoin-test-'));
      this.db = await Database.open({ scratch: this.#folder, memoryBytes });
    });
    afterAll(async () => {
      this.db.close();
      await rm(this.#folder, { recursive: true });
    });
  }

  async bind(types: Types, query: string, functions: readonly UserFunction[] = []): Promise<BoundQuery> {
    const schema = join(this.#folder, 'schema');
    if (typeof types === 'string') await writeFile(schema, types);
    const topics = [
      {
        name: 't',
        topic: 't',
        start: 'earliest' as const,
        ...(typeof types === 'string' ? { schema } : { columns: types }),
      },
      { name: 'untyped', topic: 'untyped', start: 'earliest' as const },
    ];
    return bindQuery(this.db, { topics, functions: functions.map(({ config }) => config) }, query);
  }

  async transform(types: Types, query: string, functions: readonly UserFunction[] = [], log?: Log): Promise<Transform> {
    const bound = await this.bind(types, query, functions);
    return new Transform(bound, this.db, new Map(functions.map((it) => [it.config.name, it])), log);
  }

  /** The output as text, and the reasons by the index of their message. */
  async run(
    types: Types,
    query: string,
    values: readonly unknown[],
    functions: readonly UserFunction[] = [],
  ): Promise<{ lines: string[]; rows: unknown[]; reasons: Record<number, string> }> {
    const messages = messagesOf(values);
    const { outputs, rejects } = await (await this.transform(types, query, functions)).toMessages(messages, NEVER);
    const lines = outputs.map(({ value }) => value.toString());
    return {
      lines,
      rows: lines.map((line): unknown => JSON.parse(line)),
      reasons: Object.fromEntries(rejects.map(({ message, reason }) => [messages.indexOf(message), reason])),
    };
  }
}

/** Every column is copied past DuckDB where its type allows, or else none is. */
export const BOTH_WAYS = ['from t', 'select columns(*) from t'];
