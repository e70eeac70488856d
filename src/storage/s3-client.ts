import { createHash } from 'node:crypto';
import { S3Client } from '../packages/s3.js';
import type { StoreLocation } from './store.js';

export type S3Location = Extract<StoreLocation, { kind: 's3' }>;

interface OutgoingRequest {
  readonly headers: Record<string, string>;
  readonly body?: string | Uint8Array;
}

const ignore = (): void => undefined;

/** `silenceMs` is how long a connection may carry nothing during a request. */
export function createS3Client({ endpoint, region }: S3Location, silenceMs: number): S3Client {
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  // Callers bound their own concurrency, and the lease must never queue behind uploads.
  const agent = { keepAlive: true, maxSockets: Infinity };
  const client = new S3Client({
    endpoint,
    forcePathStyle: endpoint !== undefined,
    region: region ?? (endpoint && (process.env.AWS_REGION || 'us-east-1')),
    // The SDK's retries leave out 409 and a body that breaks off.
    maxAttempts: 1,
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    // Otherwise each large upload opens a connection of its own.
    expectContinueHeader: false,
    requestHandler: { httpAgent: agent, httpsAgent: agent, connectionTimeout: silenceMs, socketTimeout: silenceMs },
    // Without a logger, the SDK writes its warnings to the console.
    logger: { debug: ignore, info: ignore, warn: ignore, error: ignore },
  });
  client.middlewareStack.remove('loggerMiddleware');
  client.middlewareStack.add(
    (next) => (args) => {
      protectWithMd5(args.request as OutgoingRequest);
      return next(args);
    },
    { step: 'build', priority: 'low', name: 'protectWithMd5' },
  );
  return client;
}

/** Content-MD5 is the one checksum that every store takes. The signature covers it, so data needs no second hash. */
function protectWithMd5({ headers, body }: OutgoingRequest): void {
  if (body === undefined) return;
  headers['content-md5'] = createHash('md5').update(body).digest('base64');
  if (typeof body !== 'string') headers['x-amz-content-sha256'] = 'UNSIGNED-PAYLOAD';
  delete headers['x-amz-checksum-crc32'];
  delete headers['x-amz-sdk-checksum-algorithm'];
}
