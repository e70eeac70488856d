import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import { hostname } from 'node:os';

/**
 * A web site can point its own name at 127.0.0.1, and then read what listens there from its visitor's browser. Such a
 * request comes in over loopback with a name that is not this machine's.
 */
export function isRebound({ socket, headers }: IncomingMessage, ownHost: string): boolean {
  if (!/^(::1$|(::ffff:)?127\.)/.test(socket.localAddress ?? '') || headers.host === undefined) return false;
  const name = headers.host
    .toLowerCase()
    .replace(/\.?(:\d*)?$/, '')
    .replace(/^\[(.*)\]$/, '$1');
  const isOwn = ['localhost', ownHost, hostname()].some((own) => own.toLowerCase() === name);
  return !isOwn && !name.endsWith('.localhost') && isIP(name) === 0;
}
