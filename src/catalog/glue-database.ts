import type { CatalogConfig } from '../config/config.js';
import { LakejoinError } from '../errors.js';
import {
  type ErrorDetail,
  Glue,
  type Partition,
  type PartitionInput,
  type Table,
  type TableInput,
} from '../packages/glue.js';
import { inBatches } from './batches.js';
import { diagnose } from './glue-errors.js';

/** For one call, with the SDK's retries. */
const CALL_MS = 15_000;
/** Glue's limits. */
const WRITES_PER_CALL = 100;
const DELETES_PER_CALL = 25;
/** Half of Glue's limit: each partition comes with all its columns. */
const PARTITIONS_PER_PAGE = 500;

const ABSENT = 'EntityNotFoundException';
const PRESENT = 'AlreadyExistsException';

type Call<Result> = (options: { abortSignal: AbortSignal }) => Promise<Result>;
type BatchReply = { Errors?: { ErrorDetail?: ErrorDetail | undefined }[] | undefined };

const ignore = (): void => undefined;

/** One database of a Glue catalog. Every call ends in time, and at once when `ended` aborts. */
export class GlueDatabase {
  readonly name: string;
  readonly #glue: Glue;
  readonly #ended: AbortSignal;

  constructor({ glue, endpoint, region }: CatalogConfig, ended: AbortSignal) {
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
    this.name = glue;
    this.#ended = ended;
    this.#glue = new Glue({
      endpoint,
      region: region ?? (endpoint && (process.env.AWS_REGION || 'us-east-1')),
      // Without a logger, the SDK writes its warnings to the console.
      logger: { debug: ignore, info: ignore, warn: ignore, error: ignore },
    });
  }

  close(): void {
    this.#glue.destroy();
  }

  /** Undefined if the table or the database does not exist. */
  async table(Name: string): Promise<Table | undefined> {
    const get: Call<{ Table?: Table | undefined }> = (it) => this.#glue.getTable({ DatabaseName: this.name, Name }, it);
    return (await this.#call('GetTable', get, ABSENT))?.Table;
  }

  /** Makes the database too, if there is none. */
  async createTable(TableInput: TableInput): Promise<void> {
    const create: Call<object> = (it) => this.#glue.createTable({ DatabaseName: this.name, TableInput }, it);
    if (await this.#call('CreateTable', create, ABSENT)) return;
    const DatabaseInput = { Name: this.name };
    await this.#call('CreateDatabase', (it) => this.#glue.createDatabase({ DatabaseInput }, it), PRESENT);
    await this.#call('CreateTable', create);
  }

  /** Fails if someone has changed the table since that version. */
  async updateTable(TableInput: TableInput, VersionId: string | undefined): Promise<void> {
    const request = { DatabaseName: this.name, TableInput, VersionId };
    await this.#call('UpdateTable', (it) => this.#glue.updateTable(request, it));
  }

  async *partitions(TableName: string): AsyncGenerator<Partition> {
    let NextToken: string | undefined;
    do {
      const request = { DatabaseName: this.name, TableName, MaxResults: PARTITIONS_PER_PAGE, NextToken };
      const page = (await this.#call('GetPartitions', (it) => this.#glue.getPartitions(request, it)))!;
      yield* page.Partitions ?? [];
      NextToken = page.NextToken;
    } while (NextToken);
  }

  /** Tells whether all of them were new. */
  createPartitions(TableName: string, partitions: readonly PartitionInput[]): Promise<boolean> {
    return this.#callAll('BatchCreatePartition', inBatches(partitions, WRITES_PER_CALL), PRESENT, (batch, options) =>
      this.#glue.batchCreatePartition({ DatabaseName: this.name, TableName, PartitionInputList: batch }, options),
    );
  }

  async updatePartitions(TableName: string, partitions: readonly PartitionInput[]): Promise<void> {
    const entries = partitions.map((it) => ({ PartitionValueList: it.Values, PartitionInput: it }));
    await this.#callAll('BatchUpdatePartition', inBatches(entries, WRITES_PER_CALL), undefined, (Entries, options) =>
      this.#glue.batchUpdatePartition({ DatabaseName: this.name, TableName, Entries }, options),
    );
  }

  async deletePartitions(TableName: string, partitions: readonly string[][]): Promise<void> {
    const lists = partitions.map((Values) => ({ Values }));
    await this.#callAll('BatchDeletePartition', inBatches(lists, DELETES_PER_CALL), ABSENT, (batch, options) =>
      this.#glue.batchDeletePartition({ DatabaseName: this.name, TableName, PartitionsToDelete: batch }, options),
    );
  }

  /** A partition that Glue refuses does not keep the others out. Tells whether none met the `harmless` error. */
  async #callAll<Batch>(
    operation: string,
    batches: readonly Batch[],
    harmless: string | undefined,
    send: (batch: Batch, options: { abortSignal: AbortSignal }) => Promise<BatchReply>,
  ): Promise<boolean> {
    const errors: ErrorDetail[] = [];
    for (const batch of batches) {
      const { Errors = [] } = (await this.#call(operation, (options) => send(batch, options)))!;
      errors.push(...Errors.map(({ ErrorDetail }) => ErrorDetail ?? {}));
    }
    const refusal = errors.find(({ ErrorCode }) => !harmless || ErrorCode !== harmless);
    if (!refusal) return errors.length === 0;
    const reply = { name: refusal.ErrorCode, $metadata: { httpStatusCode: 200 } };
    throw this.#failure(operation, Object.assign(new Error(refusal.ErrorMessage), reply));
  }

  /** Undefined if Glue answers with the `expected` error. */
  async #call<Result>(operation: string, send: Call<Result>, expected?: string): Promise<Result | undefined> {
    this.#ended.throwIfAborted();
    const call = new AbortController();
    const abort = (): void => call.abort();
    // The SDK does not heed the signal while it looks for credentials or waits to retry.
    const expired = new Promise<never>((_, reject) =>
      call.signal.addEventListener('abort', () => reject(new Error(`no answer in ${CALL_MS / 1000} s`))),
    );
    const timer = setTimeout(abort, CALL_MS);
    this.#ended.addEventListener('abort', abort);
    try {
      return await Promise.race([expired, send({ abortSignal: call.signal })]);
    } catch (error) {
      this.#ended.throwIfAborted();
      if (error instanceof Error && error.name === expected) return undefined;
      throw this.#failure(operation, error);
    } finally {
      clearTimeout(timer);
      this.#ended.removeEventListener('abort', abort);
    }
  }

  #failure(operation: string, cause: unknown): LakejoinError {
    const { kind, reason, detail, remedy } = diagnose(cause, operation);
    const problem = `The Glue database ${this.name} cannot be kept current: ${reason}`;
    const summary = `${problem}.`;
    return new LakejoinError(kind, detail ? `${problem} (${detail}).` : summary, remedy, { cause, summary });
  }
}
