import { codeOf, type ErrorKind, LakejoinError, messageOf } from '../errors.js';
import { protocolErrors, protocolErrorsCodesById, ResponseError } from '../packages/kafka.js';

/** The code of a request that got no answer. The broker may have acted on it. */
export const NO_ANSWER = 'NO_ANSWER';

/** A failure of Kafka, or of reaching it. Its message holds nothing of a topic's content. */
export class KafkaError extends LakejoinError {
  constructor(
    /** The protocol's name for it, such as NOT_COORDINATOR. */
    readonly code: string,
    kind: ErrorKind,
    message: string,
    remedy: string,
    /** Whether the same request may succeed, at whichever broker is then in charge. */
    readonly isRetriable = false,
    summary = message,
  ) {
    super(kind, message, remedy, { summary });
  }
}

/** Where a reader cannot go on. */
export interface Place {
  readonly topic: string;
  readonly partition: number;
  readonly offset: bigint;
}

export class BlockedAt extends LakejoinError {
  /** `summary` is `reason` without any quotation. */
  constructor(
    readonly place: Place,
    reason: string,
    remedy: string,
    summary = reason,
  ) {
    const where = `Topic ${place.topic}, partition ${place.partition}, offset ${place.offset}`;
    super('blocked', `${where}: ${reason}`, remedy, { summary: `${where}: ${summary}` });
  }
}

export function hasCode(error: unknown, ...codes: readonly string[]): boolean {
  return error instanceof KafkaError && codes.includes(error.code);
}

type Advice = readonly [ErrorKind, string];

const GRANT = 'Grant the ACLs that docs/streams.md lists.';
const SASL: Advice = ['config', 'Correct `kafka.sasl`, and use the port of a listener with that mechanism.'];
const SETTINGS: Advice = ['blocked', "Check the topic's max.message.bytes, cleanup.policy and limits on timestamps."];

/** The transaction cannot commit, since the partitions may have another owner by now. */
export const FENCED = [
  'ILLEGAL_GENERATION',
  'UNKNOWN_MEMBER_ID',
  'REBALANCE_IN_PROGRESS',
  'PRODUCER_FENCED',
  'INVALID_PRODUCER_EPOCH',
  'INVALID_PRODUCER_ID_MAPPING',
  'INVALID_TXN_STATE',
];
const PAUSED =
  'The work is done again from the committed offsets. If this recurs, look for pauses of the process or network.';

const ADVICE: Readonly<Record<string, Advice>> = {
  ...Object.fromEntries(FENCED.map((code) => [code, ['unavailable', PAUSED]])),
  TOPIC_AUTHORIZATION_FAILED: ['config', GRANT],
  GROUP_AUTHORIZATION_FAILED: ['config', GRANT],
  CLUSTER_AUTHORIZATION_FAILED: ['config', GRANT],
  TRANSACTIONAL_ID_AUTHORIZATION_FAILED: ['config', GRANT],
  SASL_AUTHENTICATION_FAILED: SASL,
  UNSUPPORTED_SASL_MECHANISM: SASL,
  ILLEGAL_SASL_STATE: SASL,
  INVALID_TOPIC_EXCEPTION: ['config', "Correct the topic's name."],
  INVALID_SESSION_TIMEOUT: ['config', "Set the brokers' group.min.session.timeout.ms to 10000 or less."],
  INVALID_TRANSACTION_TIMEOUT: ['config', "Set the brokers' transaction.max.timeout.ms to 20000 or more."],
  INCONSISTENT_GROUP_PROTOCOL: [
    'blocked',
    'Stop the other consumers in the group, or give the stream its own `group`.',
  ],
  MESSAGE_TOO_LARGE: SETTINGS,
  RECORD_LIST_TOO_LARGE: SETTINGS,
  INVALID_RECORD: SETTINGS,
  INVALID_TIMESTAMP: SETTINGS,
  COORDINATOR_NOT_AVAILABLE: [
    'unavailable',
    'Check that enough brokers run for offsets.topic.replication.factor and transaction.state.log.replication.factor.',
  ],
};

/** These only accompany the error that matters. */
const VAGUE = ['OPERATION_NOT_ATTEMPTED', 'UNKNOWN_SERVER_ERROR'];

/** The error for the codes in one response. `action` completes "Kafka refused to". */
export function refusal(action: string, codes: readonly number[]): KafkaError {
  const rank = (it: { id: string; canRetry: boolean }): number => (VAGUE.includes(it.id) ? 2 : it.canRetry ? 1 : 0);
  const [{ id, canRetry, message }] = codes.map(describeCode).sort((a, b) => rank(a) - rank(b)) as [Description];
  const [kind, remedy] = ADVICE[id] ?? ['unavailable', "Check the brokers' health and logs."];
  return new KafkaError(id, kind, `Kafka refused to ${action}: ${message} (${id})`, remedy, canRetry);
}

interface Description {
  readonly id: string;
  readonly canRetry: boolean;
  readonly message: string;
}

export function describeCode(code: number): Description {
  const known = protocolErrors[protocolErrorsCodesById[code] ?? ''];
  return known ?? { id: `error ${code}`, canRetry: false, message: 'The error is unknown.' };
}

/** The codes in a response that the client library has thrown, if it is one. */
export function codesOf(error: unknown): number[] | undefined {
  return error instanceof ResponseError ? error.errors.map((it: { apiCode: number }) => it.apiCode) : undefined;
}

export function connectionFailure(broker: string, error: unknown): KafkaError {
  const root = rootOf(error);
  if (/^ERR_(SSL|TLS|OSSL)_|CERT|SIGNATURE/.test(codeOf(root) ?? '')) {
    const reason = (root as { reason?: string }).reason ?? messageOf(root);
    const remedy =
      "Check `kafka.tls`: `ca` must sign the broker's certificate, and the broker may demand `cert` and `key`.";
    return new KafkaError('TLS', 'config', `TLS with Kafka at ${broker} failed: ${reason}.`, remedy);
  }
  const remedy = 'Check that the broker runs, and that `kafka.brokers`, `tls` and `sasl` match its listener.';
  return new KafkaError(NO_ANSWER, 'unavailable', `Cannot reach Kafka at ${broker}: ${messageOf(root)}`, remedy, true);
}

export function rootOf(error: unknown): unknown {
  return error instanceof Error && error.cause ? rootOf(error.cause) : error;
}
