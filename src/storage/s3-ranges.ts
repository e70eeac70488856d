import type { Readable } from 'node:stream';
import { GetObjectCommand } from '../packages/s3.js';
import { isAbsent, reportedFailure, required, unless } from './s3-errors.js';
import type { Attempt, S3Requests } from './s3-requests.js';
import type { ByteRange } from './store.js';

interface SignedRequest {
  readonly headers: Record<string, string>;
}

interface Response {
  readonly statusCode: number;
  readonly headers: Record<string, string | undefined>;
  readonly body: Readable;
}

interface Part {
  readonly body: Readable;
  readonly contentRange: string | undefined;
  readonly version: string | undefined;
}

/** S3 accepts a signature for 15 minutes. */
const SIGNATURE_MS = 120_000;
const PARTIAL_CONTENT = 206;

/**
 * Reads parts of one object. The SDK takes longer to build and sign a request than a column chunk takes to arrive, so
 * a signed request is sent again with other ranges: the Range header need not be signed.
 */
export class S3Ranges {
  readonly #requests: S3Requests;
  readonly #object: { Bucket: string; Key: string };
  readonly #action: string;
  #signed: { readonly request: SignedRequest; readonly at: number } | undefined;

  constructor(requests: S3Requests, object: { Bucket: string; Key: string }, action: string) {
    this.#requests = requests;
    this.#object = object;
    this.#action = action;
  }

  /**
   * Hands over the bytes in pieces, some twice after a retry. Gives the object's version, or `undefined` if there is no
   * such object or it has no such bytes.
   */
  read({ start, end }: ByteRange, take: (piece: Buffer, position: number) => void): Promise<string | undefined> {
    return this.#requests.run(this.#action, 'normalMs', async (attempt) => {
      const bytes = `${start}-${end - 1}`;
      const part = (await this.#resend(attempt, `bytes=${bytes}`)) ?? (await this.#send(attempt, `bytes=${bytes}`));
      if (!part) return undefined;
      try {
        if (!required(part.contentRange).startsWith(`bytes ${bytes}/`)) return undefined;
        attempt.allow(end - start);
        let position = start;
        for await (const piece of part.body as AsyncIterable<Buffer>) {
          take(piece, position);
          position += piece.length;
        }
        if (position !== end) throw reportedFailure('InternalError', 'the reply is not as long as the range');
        return required(part.version);
      } finally {
        part.body.destroy();
      }
    });
  }

  /** Any answer but the bytes is left to the SDK to fetch again and make sense of. */
  async #resend({ client, options }: Attempt, range: string): Promise<Part | undefined> {
    if (!this.#signed || Date.now() - this.#signed.at > SIGNATURE_MS) return undefined;
    const { request } = this.#signed;
    const ranged = { ...request, headers: { ...request.headers, range } };
    const { response } = (await client.config.requestHandler.handle(ranged, options)) as { response: Response };
    const { statusCode, headers, body } = response;
    if (statusCode === PARTIAL_CONTENT) return { body, contentRange: headers['content-range'], version: headers.etag };
    body.destroy();
    this.#signed = undefined;
    return undefined;
  }

  async #send({ client, options }: Attempt, range: string): Promise<Part | undefined> {
    const command = new GetObjectCommand(this.#object);
    // This step comes after signing.
    command.middlewareStack.add(
      (next) => (args) => {
        const request = args.request as SignedRequest;
        request.headers.range = range;
        this.#signed = { request, at: Date.now() };
        return next(args);
      },
      { step: 'deserialize' },
    );
    const reply = await unless((error) => isAbsent(error) || isOutOfRange(error), client.send(command, options));
    return reply && { body: reply.Body as Readable, contentRange: reply.ContentRange, version: reply.ETag };
  }
}

function isOutOfRange(error: unknown): boolean {
  return error instanceof Error && error.name === 'InvalidRange';
}
