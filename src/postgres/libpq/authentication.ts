import { LakejoinError } from '../../errors.js';
import type { Client } from '../../packages/pg.js';
import type { Parameters } from './url.js';

const SCRAM = 'scram-sha-256';
const BOUND_MECHANISM = 'SCRAM-SHA-256-PLUS';

/**
 * Holds the server to `channel_binding` and `require_auth`, which `pg` does not do. Call it before connecting, so that
 * it can hang up before `pg` answers. Gives a function that tells whether the server has accepted the login.
 */
export function watchLogin({ connection }: Client, parameters: Parameters, offersBinding: boolean): () => boolean {
  let [isAnswered, isAccepted] = [false, false];
  const allow = (method: string, isBound = false): void => {
    // In SCRAM, the server must go on to prove that it knows the password too.
    isAnswered = method !== SCRAM;
    const refusal = refusalOf(parameters, method, isBound);
    if (!refusal) return;
    connection.emit('error', refusal);
    connection.stream.destroy();
  };
  const conclude = (): void => {
    if (!isAccepted && !isAnswered) allow('none');
    isAccepted = true;
  };
  connection.on('authenticationCleartextPassword', () => allow('password'));
  connection.on('authenticationMD5Password', () => allow('md5'));
  connection.on('authenticationSASL', ({ mechanisms }: { mechanisms: string[] }) =>
    allow(SCRAM, offersBinding && mechanisms.includes(BOUND_MECHANISM)),
  );
  connection.on('authenticationSASLFinal', () => (isAnswered = true));
  connection.on('authenticationOk', conclude).once('readyForQuery', conclude);
  return () => isAccepted;
}

function refusalOf(parameters: Parameters, method: string, isBound: boolean): LakejoinError | undefined {
  const { channel_binding: binding, require_auth: methods } = parameters;
  const remedy = 'Check the host and sslmode, and the method in pg_hba.conf.';
  if (binding === 'require' && !isBound) {
    return new LakejoinError('fatal', 'channel_binding=require, but Postgres does not offer SCRAM over TLS.', remedy);
  }
  const isListed = methods?.replaceAll('!', '').split(',').includes(method);
  if (!methods || isListed !== methods.startsWith('!')) return undefined;
  return new LakejoinError('fatal', `require_auth=${methods}, but the method of Postgres is ${method}.`, remedy);
}
