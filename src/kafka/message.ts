/** A committed message of a topic. */
export interface Message {
  readonly partition: number;
  readonly offset: bigint;
  /** Unix milliseconds. */
  readonly timestamp: bigint;
  readonly key: Buffer | null;
  /** Null for a tombstone. */
  readonly value: Buffer | null;
  readonly headers: readonly (readonly [name: Buffer, value: Buffer | null])[];
}

/** A message that cannot be processed. It goes to the dead-letter topic, or blocks its reader. */
export interface Reject {
  readonly message: Message;
  /** A sentence, which may quote the message or a function's error. */
  readonly reason: string;
  /** The same without any quotation, for the status page. */
  readonly summary: string;
}
