// A stand-in for a wiki's HTTP API: GET /content?domain=...&revision=...&slot=... gives a text.
// `node api.mjs [PORT]` serves it on loopback.
import { realpathSync } from 'node:fs';
import { createServer } from 'node:http';
import { fileURLToPath } from 'node:url';

const DELAY_MS = 20;

export function bodyOf(domain, revision, slot) {
  return `== Revision ${revision} ==\nThe "${slot}" slot of a page on ${domain}. Ünïcödé passes through.\n`;
}

/** One revision in 1,000 is hidden, which shows what becomes of a call that keeps failing. */
export function isHidden(revision) {
  return Number(revision) % 1000 === 404;
}

export function serve(request, response) {
  const { pathname, searchParams } = new URL(request.url, 'http://api');
  const [domain, revision, slot] = ['domain', 'revision', 'slot'].map((name) => searchParams.get(name));
  const isFound = pathname === '/content' && domain && revision && slot && !isHidden(revision);
  setTimeout(() => {
    response.writeHead(isFound ? 200 : 404, { 'content-type': 'text/plain; charset=utf-8' });
    response.end(isFound ? bodyOf(domain, revision, slot) : 'Not found\n');
  }, DELAY_MS);
}

if (process.argv[1] && realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)) {
  const server = createServer(serve).listen(Number(process.argv[2] ?? 8642), '127.0.0.1', () => {
    console.log(`Listening on http://127.0.0.1:${server.address().port}`);
  });
}
