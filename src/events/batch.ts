import type { Message, Reject } from '../kafka/message.js';
import type { EventPlan } from './bind.js';
import type { Checker } from './json/checker.js';
import { type Checked, valueOf } from './json/checking.js';
import { Misfit } from './json/misfit.js';
import { ByteWriter } from './json/writer.js';

const TOMBSTONE = new Misfit('is a tombstone: it has no value');
const NOTHING = Buffer.alloc(0);

/** Some messages, checked against their topic's types. Each is known by its index. */
export class Batch {
  /** Undefined for a message that is not valid. */
  readonly values: (Buffer | undefined)[] = [];
  readonly #rejects = new Map<number, Reject>();
  readonly #spans: Int32Array;
  readonly #spansEach: number;
  readonly #envelopes: string[] = [];

  private constructor(
    readonly messages: readonly Message[],
    { envelope }: EventPlan,
    checked: Checked,
  ) {
    this.#spans = checked.spans;
    this.#spansEach = checked.spans.length / messages.length;
    messages.forEach((message, index) => {
      const misfit = message.value ? (this.#wrap(message, index, envelope) ?? checked.misfits.get(index)) : TOMBSTONE;
      this.values.push(misfit ? undefined : valueOf(checked, index));
      if (misfit) this.reject(index, `The message ${misfit.message}`, `The message ${misfit.summary}`);
    });
  }

  static async check(messages: readonly Message[], plan: EventPlan, checker: Checker): Promise<Batch> {
    return new Batch(messages, plan, await checker.check(messages.map(({ value }) => value ?? NOTHING)));
  }

  /** The texts have no final stop. */
  reject(index: number, reason: string, summary: string): void {
    if (this.#rejects.has(index)) return;
    this.#rejects.set(index, { message: this.messages[index]!, reason: sentence(reason), summary: sentence(summary) });
  }

  isRejected(index: number): boolean {
    return this.#rejects.has(index);
  }

  get rejects(): Reject[] {
    return [...this.#rejects].sort(([a], [b]) => a - b).map(([, reject]) => reject);
  }

  copySpan(index: number, span: number, to: ByteWriter): void {
    const at = index * this.#spansEach + span * 2;
    if (this.#spans[at] === 0) to.ascii('null');
    else to.bytes(this.values[index]!, this.#spans[at], this.#spans[at + 1]);
  }

  /** The JSON array that `withTopic` reads. */
  feed(indexes: readonly number[], spans: readonly number[]): Buffer {
    const keys = spans.map((_, at) => `"${at}":`);
    const feed = new ByteWriter();
    for (const index of indexes) {
      feed.ascii(index === indexes[0] ? '[{' : ',{');
      for (let at = 0; at < spans.length; at++) {
        feed.ascii(keys[at]!);
        this.copySpan(index, spans[at]!, feed);
        feed.ascii(',');
      }
      if (this.#envelopes.length > 0) feed.bytes(Buffer.from(this.#envelopes[index]!));
      feed.ascii('"i":');
      feed.ascii(String(index));
      feed.ascii('}');
    }
    feed.ascii(']');
    return feed.take();
  }

  #wrap(message: Message, index: number, envelope: EventPlan['envelope']): Misfit | undefined {
    try {
      if (envelope.length > 0)
        this.#envelopes[index] = envelope.map((it) => `"${it.name}":${it.json(message)},`).join('');
      return undefined;
    } catch (error) {
      if (error instanceof Misfit) return error;
      throw error;
    }
  }
}

function sentence(text: string): string {
  return /[.!?]$/.test(text) ? text : `${text}.`;
}
