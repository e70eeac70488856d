import { codeOf, type ErrorKind, messageOf } from '../errors.js';
import type { S3Location } from './s3-client.js';

/** What the SDK adds to an error when the store answered. The name is then S3's error code. */
interface Reply {
  readonly name?: string;
  readonly $metadata?: { readonly httpStatusCode?: number };
  readonly $response?: { readonly headers?: Record<string, string> };
  readonly Region?: string;
}

export interface Diagnosis {
  readonly kind: ErrorKind;
  readonly reason: string;
  readonly remedy: string;
}

const CREDENTIALS = 'AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, AWS_PROFILE, or the role of this machine';
const CHECK_STORE = 'Check that the store is running and that storage.endpoint is right.';
const PASSING_STATUSES = [408, 409, 429];
/** Faults in transit that S3 reports with a status of 400 or 404. */
const PASSING_CODES = ['RequestTimeout', 'BadDigest', 'IncompleteBody', 'NoSuchUpload', 'InternalError', 'SlowDown'];

/** Only this code says so: a 403, or a 404 for the bucket, says nothing about the key. */
export function isAbsent(error: unknown): boolean {
  return (error as Reply).name === 'NoSuchKey';
}

export function isFailedCondition(error: unknown): boolean {
  return (error as Reply).$metadata?.httpStatusCode === 412 || isAbsent(error);
}

/** An error for a failure that the store reported inside a successful reply. */
export function reportedFailure(code: string, message: string): Error {
  return Object.assign(new Error(message), { name: code, $metadata: { httpStatusCode: 200 } });
}

/** `hasWorked` says whether this client has ever had a request accepted. */
export function diagnose(error: unknown, location: S3Location, hasWorked: boolean): Diagnosis {
  const reply = error as Reply;
  const status = reply.$metadata?.httpStatusCode;
  const region = reply.$response?.headers?.['x-amz-bucket-region'] ?? reply.Region;
  const wrongRegion = (): Diagnosis =>
    fatal('the bucket is in another region', `Set storage.region to ${region ?? "the bucket's region"}.`);

  switch (reply.name ?? '') {
    case 'NoSuchBucket':
    case 'InvalidBucketName':
      return fatal(`the bucket ${location.bucket} does not exist`, 'Create the bucket, or correct storage.url.');
    case 'CredentialsProviderError':
      // Where there were credentials before, it is their renewal that failed.
      return { kind: hasWorked ? 'unavailable' : 'fatal', reason: 'no credentials', remedy: `Set ${CREDENTIALS}.` };
    case 'InvalidAccessKeyId':
    case 'SignatureDoesNotMatch':
    case 'InvalidToken':
    case 'InvalidTokenId':
      return fatal(`the store rejects the credentials (${reply.name})`, `Check ${CREDENTIALS}.`);
    case 'ExpiredToken':
    case 'TokenRefreshRequired':
      return unavailable('the credentials have expired', 'Renew them, or use a role or profile that renews itself.');
    case 'RequestTimeTooSkewed':
      return unavailable("this machine's clock is far from the store's", 'Set the clock.');
    case 'PermanentRedirect':
    case 'IllegalLocationConstraintException':
    case 'AuthorizationHeaderMalformed':
      return wrongRegion();
  }
  if (status === 301) return wrongRegion();
  if (status === undefined || codeOf(error) === 'ECONNRESET') return diagnoseWithoutReply(error);
  if (status === 401 || status === 403 || reply.name === 'AccessDenied') {
    return fatal(
      'access is denied',
      `Allow these credentials s3:ListBucket on ${location.bucket}, and s3:GetObject, s3:PutObject, s3:DeleteObject ` +
        `and s3:AbortMultipartUpload on ${location.bucket}/${location.prefix}*.`,
    );
  }
  const answer = `the store answered ${status} ${reply.name}: ${firstLine(error)}`;
  if (status === 501)
    return fatal(answer, 'Use a store with conditional writes, such as Amazon S3 or a current MinIO.');
  // The SDK gives no code for a reply that it cannot parse, such as a long copy's that broke off.
  const isGarbled = status === 200 && reply.name === 'Error';
  if (status >= 500 || isGarbled || PASSING_STATUSES.includes(status) || PASSING_CODES.includes(reply.name ?? '')) {
    return unavailable(answer, 'Check the health and the free space of the store.');
  }
  return fatal(answer, 'Check storage.url, and that storage.endpoint is the address of an S3 API.');
}

function diagnoseWithoutReply(error: unknown): Diagnosis {
  const message = firstLine(error);
  const code = codeOf(error) ?? '';
  if (message.startsWith('Region is missing')) return fatal('no region is set', 'Set storage.region or AWS_REGION.');
  if (/CERT|UNABLE_TO_VERIFY/.test(code)) {
    return fatal(`its certificate is not trusted (${message})`, 'Name your authority in NODE_EXTRA_CA_CERTS.');
  }
  if (code === 'EPROTO') return fatal('the store does not speak TLS', 'Check the scheme and port of storage.endpoint.');
  return unavailable(`the store cannot be reached (${message})`, CHECK_STORE);
}

export function tooSlow(elapsedMs: number): Diagnosis {
  return unavailable(`the store did not answer in ${Math.round(elapsedMs / 1000)} s`, CHECK_STORE);
}

function firstLine(error: unknown): string {
  return messageOf(error).split('\n')[0]!.replace(/\.$/, '');
}

function fatal(reason: string, remedy: string): Diagnosis {
  return { kind: 'fatal', reason, remedy };
}

function unavailable(reason: string, remedy: string): Diagnosis {
  return { kind: 'unavailable', reason, remedy };
}

export async function unless<Reply>(
  isExpected: (error: unknown) => boolean,
  reply: Promise<Reply>,
): Promise<Reply | undefined> {
  try {
    return await reply;
  } catch (error) {
    if (isExpected(error)) return undefined;
    throw error;
  }
}

/** The SDK reads any web page as an empty reply, which must not pass for an empty lake. */
export function required<Value>(field: Value | undefined): Value {
  if (field === undefined) throw reportedFailure('NotS3', 'the reply lacks a field that S3 always sends');
  return field;
}
