import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { pipeline, Transform } from 'node:stream';
import type { Defer } from '../src/demo/interruptible.js';

/** Gives a loopback endpoint that hands each byte to `endpoint` later. It limits neither bandwidth nor concurrency. */
export async function delayed(endpoint: string, milliseconds: number, defer: Defer): Promise<string> {
  const { hostname: host, port } = new URL(endpoint);
  const server = createServer({ noDelay: true }, (client) => {
    const store = connect({ host, port: Number(port), noDelay: true });
    pipeline(client, delayLine(milliseconds), store, client, () => undefined);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  defer(async () => void server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Timers of one length fire in the order that they were set. */
function delayLine(milliseconds: number): Transform {
  return new Transform({
    transform(chunk: Buffer, _, next) {
      setTimeout(() => this.push(chunk), milliseconds);
      next();
    },
    flush: (done) => setTimeout(done, milliseconds),
  });
}
