import { codeOf, type ErrorKind, messageOf } from '../errors.js';

export interface Diagnosis {
  readonly kind: ErrorKind;
  readonly reason: string;
  /** Another program's words, which may hold a partition's value. */
  readonly detail?: string | undefined;
  readonly remedy: string;
}

const CREDENTIALS = 'AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, AWS_PROFILE, or the role of this machine';
const CHECK_ADDRESS = 'Check catalog.region and catalog.endpoint, and that the network lets this machine reach Glue.';
const PASSING = /^(Throttling|InternalService|OperationTimeout|ConcurrentModification)/;

/** `operation` is the name in Glue's API, which is also IAM's. */
export function diagnose(error: unknown, operation: string): Diagnosis {
  const { name = '', $metadata } = error as { name?: string; $metadata?: { httpStatusCode?: number } };
  const status = $metadata?.httpStatusCode;
  const message = messageOf(error).split('\n')[0]!.replace(/\.$/, '');
  if (name === 'CredentialsProviderError') return fatal('there are no credentials', `Set ${CREDENTIALS}.`);
  // Their messages may quote the request, with its session token.
  if (/^(UnrecognizedClient|InvalidSignature|IncompleteSignature|ExpiredToken|InvalidClientTokenId)/.test(name)) {
    return fatal(`Glue rejects the credentials (${name})`, `Check ${CREDENTIALS}, and this machine's clock.`);
  }
  if (message.startsWith('Region is missing')) return fatal('no region is set', 'Set catalog.region or AWS_REGION.');
  if (status === undefined || codeOf(error) === 'ECONNRESET') {
    return { kind: 'unavailable', reason: 'Glue cannot be reached', detail: message, remedy: CHECK_ADDRESS };
  }
  if (name.startsWith('AccessDenied')) {
    return fatal(
      'access is denied',
      `Allow these credentials glue:${operation}, in IAM and in Lake Formation if it governs the database. ` +
        'docs/engines.md has the policy.',
      message,
    );
  }
  const reason = `Glue answered ${operation} with ${name}`;
  if (status >= 500 || status === 429 || PASSING.test(name)) {
    return {
      kind: 'unavailable',
      reason,
      detail: message,
      remedy: "It should pass. If it lasts, check Glue's health and quotas.",
    };
  }
  return fatal(
    reason,
    name.endsWith('Exception') ? 'Correct that in Glue, or drop the table there.' : CHECK_ADDRESS,
    message,
  );
}

function fatal(reason: string, remedy: string, detail?: string): Diagnosis {
  return { kind: 'fatal', reason, remedy, detail };
}
