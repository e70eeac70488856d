import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { heartbeatV4, joinGroupV9, leaveGroupV5, syncGroupV5, Writer } from '../packages/kafka.js';
import { tolerating } from './apis.js';
import type { Cluster, Coordinated } from './cluster.js';
import { Cursor } from './cursor.js';
import { hasCode } from './errors.js';
import { describeTopic } from './topics.js';

/** One division of a topic among a group's members. Kafka takes offsets only from members of the latest. */
export interface Generation {
  readonly group: string;
  readonly id: number;
  readonly memberId: string;
  /** This member's share, in ascending order. */
  readonly partitions: readonly number[];
  /** Aborts when the work must end. A commit is still accepted until the member joins again. */
  readonly over: AbortSignal;
  end(): void;
}

/** How long the group waits for a process that has died. */
const SESSION_MS = 10_000;
const REBALANCE_MS = 30_000;
/** A heartbeat's answer is also how a member learns of a rebalance. */
const HEARTBEAT_MS = 1_000;
const BEATS_BETWEEN_LOOKS = 5;
const LEAVING_MS = 3_000;
/** With this type, Kafka's tools show the members, and offsets do not expire while there is one. */
const PROTOCOL_TYPE = 'consumer';

const joinGroup = tolerating(joinGroupV9.api, joinGroupV9, (code) => code === 'MEMBER_ID_REQUIRED');

/** A member of a consumer group. It stays in the group between tasks, so that a retry does not disturb the others. */
export class Member {
  readonly #coordinated: Coordinated;
  readonly #leaving = new AbortController();
  readonly #ending: AbortSignal;
  #memberId = '';
  #generation: Promise<Generation> | undefined;
  #task: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly kafka: Cluster,
    private readonly group: string,
    private readonly topic: string,
    stop: AbortSignal,
  ) {
    this.#coordinated = { kind: 'group', key: group };
    this.#ending = AbortSignal.any([stop, this.#leaving.signal]);
  }

  /** Runs one task at a time. The member joins the next generation only once the task has ended. */
  async work<Result>(task: (generation: Generation) => Promise<Result>): Promise<Result> {
    for (;;) {
      const generation = await (this.#generation ??= this.#next());
      if (generation.over.aborted) continue;
      const working = task(generation);
      this.#task = working.catch(() => undefined);
      return working;
    }
  }

  /** Spares the others the wait for its session to end. */
  async leave(): Promise<void> {
    this.#leaving.abort();
    await this.#generation?.catch(() => undefined);
    if (!this.#memberId) return;
    const how = { action: `leave the group ${this.group}`, signal: AbortSignal.timeout(LEAVING_MS) };
    const members = [{ memberId: this.#memberId }];
    await this.kafka.ask(this.#coordinated, leaveGroupV5.api, [this.group, members], how).catch(() => undefined);
  }

  #next(): Promise<Generation> {
    const joining = this.#task.then(() => this.#join());
    // The next task joins again, and so meets the failure itself.
    joining.catch(() => (this.#generation = undefined));
    return joining;
  }

  async #join(): Promise<Generation> {
    for (;;) {
      this.#ending.throwIfAborted();
      try {
        const generation = await this.#tryToJoin();
        if (generation) return generation;
      } catch (error) {
        if (hasCode(error, 'UNKNOWN_MEMBER_ID')) this.#memberId = '';
        else if (!hasCode(error, 'REBALANCE_IN_PROGRESS', 'ILLEGAL_GENERATION')) throw error;
      }
    }
  }

  async #tryToJoin(): Promise<Generation | undefined> {
    const { kafka, group, topic } = this;
    const how = { action: `join the group ${group}`, timeoutMs: REBALANCE_MS + SESSION_MS, signal: this.#ending };
    // Kafka turns away a member whose protocol has another name, and so any consumer that is not this stream.
    const protocol = { name: `lakejoin-1:${topic}`, metadata: encodeSubscription(topic) };
    const joined = await kafka.ask(
      this.#coordinated,
      joinGroup,
      [group, SESSION_MS, REBALANCE_MS, this.#memberId, null, PROTOCOL_TYPE, [protocol]],
      how,
    );
    const memberId = (this.#memberId = joined.memberId!);
    // The first answer only gives the member its id.
    if (joined.errorCode) return undefined;

    const all = joined.leader === memberId ? (await describeTopic(kafka, topic)).partitions : undefined;
    const members = joined.members.map((it) => it.memberId).sort();
    const shares = members.map((memberId, index) => {
      const share = all!.filter((partition) => partition % members.length === index);
      return { memberId, assignment: encodeAssignment(topic, share) };
    });
    const id = joined.generationId;
    const { assignment } = await kafka.ask(
      this.#coordinated,
      syncGroupV5.api,
      [group, id, memberId, null, PROTOCOL_TYPE, protocol.name, shares],
      how,
    );
    this.#ending.throwIfAborted();
    return this.#begin({ group, id, memberId, partitions: decodeAssignment(assignment) }, all?.length);
  }

  #begin(share: Omit<Generation, 'over' | 'end'>, dividedPartitions: number | undefined): Generation {
    const over = new AbortController();
    setMaxListeners(0, over.signal);
    const end = (): void => {
      if (over.signal.aborted) return;
      this.#ending.removeEventListener('abort', end);
      this.#generation = this.#next();
      over.abort();
    };
    this.#ending.addEventListener('abort', end);
    const generation = { ...share, over: over.signal, end };
    this.#beat(generation, dividedPartitions).then(end, end);
    return generation;
  }

  /** Ends when the group must divide the topic again. The member that divided it looks out for new partitions. */
  async #beat({ group, id, memberId, over: signal }: Generation, dividedPartitions: number | undefined): Promise<void> {
    const how = { action: `keep a member of ${group}`, timeoutMs: SESSION_MS / 2, signal };
    for (let beats = 1; ; beats++) {
      await sleep(HEARTBEAT_MS, undefined, { signal });
      await this.kafka.ask(this.#coordinated, heartbeatV4.api, [group, id, memberId, null], how);
      if (dividedPartitions === undefined || beats % BEATS_BETWEEN_LOOKS > 0) continue;
      if ((await describeTopic(this.kafka, this.topic)).partitions.length !== dividedPartitions) return;
    }
  }
}

// Version 0 of the consumer protocol: the version, one topic, and no user data.

function encodeSubscription(topic: string): Buffer {
  return Writer.create().appendInt16(0).appendInt32(1).appendString(topic, false).appendInt32(-1).buffer;
}

function encodeAssignment(topic: string, partitions: readonly number[]): Buffer {
  const writer = Writer.create().appendInt16(0).appendInt32(1).appendString(topic, false);
  for (const number of [partitions.length, ...partitions, -1]) writer.appendInt32(number);
  return writer.buffer;
}

function decodeAssignment(assignment: Buffer): number[] {
  const cursor = new Cursor(assignment, 6);
  cursor.skip(cursor.int16());
  return cursor.list(cursor.int32(), () => cursor.int32());
}
