import { createServer } from 'node:http';
import { codeOf } from '../errors.js';
import type { Context } from '../pipeline/context.js';

const RETRY_MS = 2000;

/** Serves `/healthz` and `/readyz`. Gives a function that stops it. */
export function serveHttp({ activity, log }: Context, address: { host: string; port: number }): () => void {
  const server = createServer((request, response) => {
    const path = request.url?.split('?')[0];
    const isReady = activity.phase === 'streaming' || activity.phase === 'standby';
    const status = path === '/healthz' ? 200 : path === '/readyz' ? (isReady ? 200 : 503) : 404;
    response.writeHead(status, { 'content-type': 'text/plain; charset=utf-8' });
    response.end(`${status === 404 ? 'not found' : activity.phase}\n`);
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
    server.close().closeAllConnections();
  };
}
