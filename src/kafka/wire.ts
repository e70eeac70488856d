import { connect as connectTcp, isIP, type OnReadOpts, type Socket } from 'node:net';
import { connect as connectTls, type ConnectionOptions, type SecureContext } from 'node:tls';
import { type Callback, type Connection, Reader, type ResponseParser, Writer } from '../packages/kafka.js';

const CLIENT_ID = 'lakejoin';
/** Above any answer of Kafka's. Another protocol's first bytes, read as a length, are larger. */
const LARGEST_FRAME_BYTES = 2 ** 28;
/** Smaller requests are written in one piece. */
const GATHERED_BYTES = 2 ** 16;

/**
 * Carries the client library's requests, one at a time. The library's own connection copies every request and every
 * answer once more, which cost a stream a quarter of its rate.
 */
export class Wire {
  /** Why it closed. */
  breakage: Error | undefined;
  readonly #socket: Socket;
  readonly #length = Buffer.alloc(4);
  /** What is being read: the length of an answer, and then the answer. */
  #target: Buffer = this.#length;
  #filled = 0;
  #correlationId = 0;
  #onAnswer: ((error: Error | undefined, frame?: Buffer) => void) | undefined;

  constructor(host: string, port: number, secureContext: SecureContext | undefined) {
    const onread: OnReadOpts = {
      buffer: () => this.#target.subarray(this.#filled),
      callback: (bytes) => this.#receive(bytes),
    };
    const servername = isIP(host) ? undefined : host;
    this.#socket = secureContext
      ? connectTls({ host, port, onread, secureContext, servername } as ConnectionOptions)
      : connectTcp({ host, port, onread });
    this.#socket.setNoDelay(true).setKeepAlive(true, 60_000);
    this.#socket.on('error', (error) => this.close(error));
    this.#socket.on('close', () => this.close(new Error('the broker closed the connection')));
  }

  /** The library's requests use nothing of a connection but `send`. */
  get connection(): Connection {
    return this satisfies Pick<Connection, 'send'> as unknown as Connection;
  }

  send<Reply>(
    key: number,
    version: number,
    createBody: () => Writer,
    parse: ResponseParser<Reply>,
    hasRequestTags: boolean,
    hasResponseTags: boolean,
    callback: Callback<Reply>,
  ): void {
    const fail = (error: unknown): void => callback(error as Error, undefined as Reply);
    if (this.breakage) return fail(this.breakage);
    const id = (this.#correlationId = (this.#correlationId + 1) | 0);
    const request = Writer.create()
      .appendInt16(key)
      .appendInt16(version)
      .appendInt32(id)
      .appendString(CLIENT_ID, false);
    if (hasRequestTags) request.appendTaggedFields();
    request.appendFrom(createBody()).prependLength();

    this.#onAnswer = (error, frame) => {
      try {
        if (error) throw error;
        if (frame!.readInt32BE() !== id) throw new Error('the answer is to another request');
        callback(null, parse(id, key, version, Reader.from(frame!.subarray(hasResponseTags ? 5 : 4))) as Reply);
      } catch (failure) {
        fail(failure);
      }
    };
    this.#socket.cork();
    for (const piece of request.length < GATHERED_BYTES ? [request.buffer] : request.buffers) this.#socket.write(piece);
    this.#socket.uncork();
  }

  close(why: Error): void {
    this.breakage ??= why;
    this.#socket.destroy();
    this.#answer(this.breakage);
  }

  #receive(bytes: number): boolean {
    this.#filled += bytes;
    if (this.#filled < this.#target.length) return true;
    const full = this.#target;
    [this.#target, this.#filled] = [this.#length, 0];
    if (full !== this.#length) this.#answer(undefined, full);
    else if (this.#onAnswer && full.readInt32BE() > 4 && full.readInt32BE() < LARGEST_FRAME_BYTES) {
      this.#target = Buffer.allocUnsafe(full.readInt32BE());
    } else this.close(new Error("the answer is not in Kafka's protocol"));
    return true;
  }

  #answer(error: Error | undefined, frame?: Buffer): void {
    const onAnswer = this.#onAnswer;
    this.#onAnswer = undefined;
    onAnswer?.(error, frame);
  }
}
