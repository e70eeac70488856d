/**
 * What a failure means for the caller.
 *
 * - `config`: the command line, the config or a query is wrong. Exit code 2.
 * - `unavailable`: Postgres, storage or the disk may recover by itself, so a running service retries.
 * - `blocked`: a source value cannot be stored. A running service stays up until the row is corrected.
 * - `fatal`: going on could break the promise. Exit code 1.
 */
export type ErrorKind = 'config' | 'unavailable' | 'blocked' | 'fatal';

export interface LakejoinErrorOptions extends ErrorOptions {
  readonly summary?: string | undefined;
}

/**
 * A failure that users can act on. No text may hold a secret, and only the message may hold a row's key or value, the
 * name of a partition's folder, or the words of another program.
 */
export class LakejoinError extends Error {
  override readonly name: string = 'LakejoinError';
  /** The message without any of those, for the status page and the head. They never show the message itself. */
  readonly summary: string | undefined;

  constructor(
    readonly kind: ErrorKind,
    message: string,
    readonly remedy: string,
    options?: LakejoinErrorOptions,
  ) {
    super(message, options);
    this.summary = options?.summary;
  }
}

/** The rows at one commit cannot be stored as they are. A later commit may put them right. */
export class DataError extends LakejoinError {}

/** The local state is of no more use. The next session makes it again by itself. */
export class ReloadNeeded extends LakejoinError {}

export function messageOf(error: unknown): string {
  // Node reports a refused connection to a name with several addresses this way, with no message of its own.
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system or Postgres error, such as ENOENT or 42501. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error ? String(error.code) : undefined;
}

/** Any other failure is a defect. `prefix` says what it has stopped. */
export function asLakejoinError(cause: unknown, prefix = ''): LakejoinError {
  if (cause instanceof LakejoinError) return cause;
  return new LakejoinError('fatal', prefix + messageOf(cause), 'This is a defect. Please report it.', { cause });
}
