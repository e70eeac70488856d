import { createHash, createHmac } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, request, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import type { MinioAccess } from '../../scripts/private-minio.js';

export type Operation =
  'get' | 'put' | 'swap' | 'copy' | 'list' | 'delete' | 'start-upload' | 'part' | 'complete-upload' | 'abort-upload';

export interface S3Request {
  readonly method: string;
  readonly operation: Operation;
  /** Within the bucket, decoded. For a listing it is the prefix, and for a batch of deletes the first key. */
  readonly key: string;
  readonly headers: IncomingHttpHeaders;
  /** Only of a conditional write. */
  readonly body: string | undefined;
  /** The real store's answer, once it has given one. */
  status?: number;
}

export interface Match {
  readonly method?: string;
  readonly operation?: Operation;
  readonly key?: RegExp;
  /** Asked once about each request that matches otherwise. */
  readonly where?: (request: S3Request) => boolean;
  /** Matching requests to let through first. */
  readonly skip?: number;
  /** How many requests to affect. By default, all. */
  readonly times?: number;
}

export interface Rule {
  /** Resolves when the rule first affects a request. */
  readonly reached: Promise<S3Request>;
  /** Ends the rule, and lets the requests that it holds go on. */
  release(): void;
}

interface Exchange {
  readonly request: S3Request;
  readonly response: ServerResponse;
  readonly released: Promise<void>;
  /** Asks the real store. */
  forward(headers?: IncomingHttpHeaders): Promise<Answer>;
}

interface Answer {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer | string;
}

/** Gives the answer to send, or nothing if it has dealt with the connection itself. */
type Fault = (exchange: Exchange) => Promise<Answer | void>;

/** A loopback proxy in front of a MinIO, which misbehaves on the requests that its rules match. The oldest rule wins. */
export class FaultyS3 {
  readonly requests: S3Request[] = [];
  readonly #target: MinioAccess;
  readonly #rules = new Set<{ take(request: S3Request): boolean; fault: Fault; released: Promise<void> } & Rule>();
  readonly #server = createServer((incoming, response) => {
    this.#serve(incoming, response).catch(() => response.destroy());
  });
  #port = 0;

  constructor(target: MinioAccess) {
    this.#target = target;
  }

  /** It stops when the test ends. */
  static async start(target: MinioAccess): Promise<FaultyS3> {
    const proxy = new FaultyS3(target);
    await proxy.comeBack();
    onTestFinished(() => proxy.goDown());
    return proxy;
  }

  get endpoint(): string {
    return `http://127.0.0.1:${this.#port}`;
  }

  /** Answers with an S3 error, without asking the store. */
  fail(match: Match, status: number, code = 'InternalError'): Rule {
    return this.answer(match, status, `<Error><Code>${code}</Code><Message>Injected</Message></Error>`);
  }

  answer(match: Match, status: number, body: string, headers: IncomingHttpHeaders = {}): Rule {
    return this.#add(match, async () => ({ status, headers, body }));
  }

  /** Neither forwards nor answers. */
  hang(match: Match): Rule {
    return this.#add(match, async () => undefined);
  }

  /** Forwards on release, even if the client has given up or died by then: a write that lands late. */
  hold(match: Match): Rule {
    return this.#add(match, ({ released, forward }) => released.then(() => forward()));
  }

  /** Forwards at once, and answers on release: a write that has landed, which the client does not know yet. */
  holdReply(match: Match): Rule {
    return this.#add(match, async ({ released, forward }) => (await Promise.all([forward(), released]))[0]);
  }

  delay(match: Match, milliseconds: number): Rule {
    return this.#add(match, ({ forward }) => sleep(milliseconds).then(() => forward()));
  }

  /** Forwards, then cuts the connection: a write that landed, with its reply lost. */
  dropReply(match: Match): Rule {
    return this.#add(match, async ({ forward, response }) => {
      await forward();
      response.destroy();
    });
  }

  /** Sends half of the reply's body, then falls silent or cuts the connection. */
  breakBody(match: Match, how: 'stall' | 'cut'): Rule {
    return this.#add(match, async ({ forward, response }) => {
      const { status, headers, body } = await forward();
      response.writeHead(status, headers).write(body.slice(0, body.length >> 1), () => {
        if (how === 'cut') response.destroy();
      });
    });
  }

  /** Acts as a store that ignores conditions on writes. */
  stripConditions(names: readonly string[] = ['if-match', 'if-none-match']): Rule {
    return this.#add({ operation: 'swap' }, ({ request, forward }) =>
      forward(Object.fromEntries(Object.entries(request.headers).filter(([name]) => !names.includes(name)))),
    );
  }

  releaseAll(): void {
    for (const rule of this.#rules) rule.release();
  }

  /** Cuts every connection, and refuses new ones. */
  async goDown(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    this.#server.closeAllConnections();
    await closed;
  }

  /** Listens again, on the same port. */
  async comeBack(): Promise<void> {
    await once(this.#server.listen(this.#port, '127.0.0.1'), 'listening');
    this.#port = (this.#server.address() as AddressInfo).port;
  }

  #add({ method, operation, key, where, skip = 0, times = Infinity }: Match, fault: Fault): Rule {
    let reach: (request: S3Request) => void;
    let release: () => void;
    let matches = 0;
    const rule = {
      fault,
      reached: new Promise<S3Request>((resolve) => (reach = resolve)),
      released: new Promise<void>((resolve) => (release = resolve)),
      release: () => {
        this.#rules.delete(rule);
        release();
      },
      take: (request: S3Request) => {
        if ((method ?? request.method) !== request.method) return false;
        if ((operation ?? request.operation) !== request.operation) return false;
        if (key && !key.test(request.key)) return false;
        if (where && !where(request)) return false;
        if (++matches <= skip || matches > skip + times) return false;
        reach(request);
        return true;
      },
    };
    this.#rules.add(rule);
    return rule;
  }

  async #serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const body = await buffer(incoming);
    const seen = describe(incoming, body);
    this.requests.push(seen);
    const forward = async (changed?: IncomingHttpHeaders): Promise<Answer> => {
      const headers = changed ? signedAgain(incoming, changed, this.#target) : incoming.headers;
      // The store may close a kept connection just as we reuse it, which would lose a request that must land.
      const outgoing = request(this.#target.endpoint, {
        method: incoming.method,
        path: incoming.url,
        headers,
        agent: false,
      });
      const reply = await new Promise<IncomingMessage>((resolve, reject) =>
        outgoing.on('response', resolve).on('error', reject).end(body),
      );
      seen.status = reply.statusCode;
      return { status: reply.statusCode!, headers: reply.headers, body: await buffer(reply) };
    };
    const rule = [...this.#rules].find((candidate) => candidate.take(seen));
    const answer = await (rule?.fault({ request: seen, response, released: rule.released, forward }) ?? forward());
    if (answer) response.writeHead(answer.status, answer.headers).end(answer.body);
  }
}

function describe({ method = '', url = '', headers }: IncomingMessage, body: Buffer): S3Request {
  const { pathname, searchParams: query } = new URL(url, 'http://127.0.0.1');
  const key = decodeURIComponent(pathname.split('/').slice(2).join('/'));
  const as = (operation: Operation, name = key): S3Request => ({
    method,
    operation,
    key: name,
    headers,
    body: operation === 'swap' ? body.toString() : undefined,
  });
  if (query.has('list-type')) return as('list', query.get('prefix') ?? '');
  if (query.has('delete')) return as('delete', /<Key>(.*?)<\/Key>/.exec(body.toString())?.[1]);
  if (query.has('uploads')) return as('start-upload');
  if (query.has('partNumber')) return as('part');
  if (query.has('uploadId')) return as(method === 'POST' ? 'complete-upload' : 'abort-upload');
  if (method !== 'PUT') return as(method === 'DELETE' ? 'delete' : 'get');
  if (headers['x-amz-copy-source']) return as('copy');
  return as(headers['if-match'] || headers['if-none-match'] ? 'swap' : 'put');
}

/** Signature version 4 covers the headers, so taking one away calls for a new signature. */
function signedAgain(incoming: IncomingMessage, headers: IncomingHttpHeaders, { env }: MinioAccess) {
  const [, scope, signedBefore] = /Credential=[^/]+\/([^,]+), SignedHeaders=([^,]+)/.exec(headers.authorization!)!;
  const names = signedBefore!.split(';').filter((name) => name in headers);
  const [path, query = ''] = incoming.url!.split('?');
  const headerLines = names.map((name) => `${name}:${headers[name]}\n`).join('');
  const canonical = [incoming.method, path, query, headerLines, names.join(';'), headers['x-amz-content-sha256']];
  const digest = createHash('sha256').update(canonical.join('\n')).digest('hex');
  const signature = [...scope!.split('/'), ['AWS4-HMAC-SHA256', headers['x-amz-date'], scope, digest].join('\n')]
    .reduce(
      (key, text) => createHmac('sha256', key).update(text).digest(),
      Buffer.from(`AWS4${env.AWS_SECRET_ACCESS_KEY}`),
    )
    .toString('hex');
  const credential = `${env.AWS_ACCESS_KEY_ID}/${scope}`;
  return {
    ...headers,
    authorization: `AWS4-HMAC-SHA256 Credential=${credential}, SignedHeaders=${names.join(';')}, Signature=${signature}`,
  };
}
