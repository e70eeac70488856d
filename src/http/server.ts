import { createServer, type IncomingMessage } from 'node:http';
import type { Address } from '../config/config.js';
import { type Duties, standingOf } from '../duties.js';
import { codeOf, messageOf } from '../errors.js';
import { Monitor } from '../status/monitor.js';
import { isRebound } from './host.js';

interface Reply {
  readonly status: number;
  readonly body: string;
  readonly headers?: Readonly<Record<string, string>>;
}

const RETRY_MS = 2000;
const HEADERS = {
  'content-type': 'text/plain; charset=utf-8',
  'cache-control': 'no-store',
  'content-security-policy': "default-src 'none'; frame-ancestors 'none'",
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
};

/** Serves the status page, `/metrics`, `/healthz` and `/readyz`. Call it before the service starts. Gives its stop. */
export function serveHttp(duties: Duties, address: Address): () => void {
  const { log } = duties;
  const monitor = new Monitor(duties);
  const server = createServer((request, response) => {
    void answer(request, monitor, address.host)
      .catch((error: unknown): Reply => {
        log.warn({ error: messageOf(error) }, 'Cannot answer a request for the status');
        return { status: 500, body: 'failed: see the log\n' };
      })
      .then(({ status, body, headers }) => {
        response.writeHead(status, { ...HEADERS, ...headers, 'content-length': Buffer.byteLength(body) }).end(body);
      });
  });
  // A standby on the writer's machine gets the port when the writer is gone.
  let retry: NodeJS.Timeout | undefined;
  server.on('error', (error) => {
    if (!retry)
      log.warn({ ...address, code: codeOf(error), remedy: 'Change `http`, or set it to false.' }, 'Cannot listen yet');
    retry = setTimeout(() => server.listen(address), RETRY_MS);
  });
  server.listen(address);
  return () => {
    clearTimeout(retry);
    monitor.close();
    server.close().closeAllConnections();
  };
}

/** The page and the metrics are loaded when they are first asked for, so that they do not slow the start. */
async function answer(request: IncomingMessage, monitor: Monitor, ownHost: string): Promise<Reply> {
  const [path, query] = request.url!.split('?');
  const { phase } = standingOf(monitor.duties);
  // Load balancers probe with methods and host names of their own.
  if (path === '/healthz') return { status: 200, body: `${phase}\n` };
  if (path === '/readyz')
    return { status: phase === 'streaming' || phase === 'standby' ? 200 : 503, body: `${phase}\n` };
  if (path !== '/' && path !== '/metrics') return { status: 404, body: 'not found\n' };
  if (request.method !== 'GET' && request.method !== 'HEAD')
    return { status: 405, body: 'only GET and HEAD\n', headers: { allow: 'GET, HEAD' } };
  if (isRebound(request, ownHost))
    return { status: 403, body: 'On loopback, ask for localhost or an IP address. A proxy must send such a Host.\n' };
  if (path === '/metrics') {
    const { METRICS_TYPE, renderMetrics } = await import('./metrics.js');
    return { status: 200, body: await renderMetrics(monitor), headers: { 'content-type': METRICS_TYPE } };
  }
  const { PAGE_HEADERS, renderPage } = await import('./page/page.js');
  const body = await renderPage(monitor, new URLSearchParams(query));
  return body ? { status: 200, body, headers: PAGE_HEADERS } : { status: 404, body: 'no such table\n' };
}
