import type { Environment } from '../../config/variables.js';
import { codeOf, LakejoinError, messageOf } from '../../errors.js';
import { Client } from '../../packages/pg.js';
import { explainPostgresError, isFromServer, NO_TLS } from '../errors.js';
import { watchLogin } from './authentication.js';
import { readPassword } from './files.js';
import { resolveParameters, SOCKET_FOLDER, type Target, targetsOf } from './parameters.js';
import { encryptionOrder, tlsOptions } from './tls.js';
import type { Parameters } from './url.js';

export interface ConnectOptions {
  readonly url: string;
  readonly env: Environment;
  readonly signal: AbortSignal;
  readonly isReplication: boolean;
}

/** An attempt that came to nothing, and what libpq would try next. */
interface Failure {
  readonly error: unknown;
  readonly next: 'encryption' | 'host' | 'nothing';
}

/** libpq would wait for ever, and leave keepalives to the system. */
const CONNECT_TIMEOUT_S = 15;
const KEEPALIVE_S = 10;
const [NO_HBA_ENTRY, CANNOT_CONNECT_NOW] = ['28000', '57P03'];

/** Connects as libpq would: to each host in turn, with and without TLS as `sslmode` allows. */
export async function connect(options: ConnectOptions): Promise<Client> {
  const parameters = await resolveParameters(options.url, options.env);
  let refusal: LakejoinError | undefined;
  for (const target of targetsOf(parameters)) {
    const failures: Failure[] = [];
    for (const isEncrypted of encryptionOrder(parameters, target)) {
      const outcome = await attempt(options, parameters, target, isEncrypted);
      if (outcome instanceof Client) return outcome;
      options.signal.throwIfAborted();
      failures.push(outcome);
      if (outcome.next !== 'encryption') break;
    }
    const { error } = failures.toSorted((a, b) => vagueness(a) - vagueness(b))[0]!;
    refusal = explainPostgresError(error, `${target.host}:${target.port}`);
    if (failures.at(-1)!.next !== 'host') break;
  }
  throw refusal!;
}

async function attempt(
  { env, signal, isReplication }: ConnectOptions,
  parameters: Parameters,
  target: Target,
  isEncrypted: boolean,
): Promise<Client | Failure> {
  const enableChannelBinding = isEncrypted && parameters.channel_binding !== 'disable';
  let client: Client | undefined;
  let isReached = false;
  let isAccepted = (): boolean => false;
  const hangUp = (): void => void client?.connection.stream.destroy();
  signal.addEventListener('abort', hangUp);
  try {
    const ssl = isEncrypted && (await tlsOptions(parameters, target, env));
    signal.throwIfAborted();
    client = new Client({ ...clientConfig(parameters, target, isReplication), ssl, enableChannelBinding });
    // Whoever takes the client listens too. Until then, a failure also rejects the call that is under way.
    client.on('error', () => undefined).connection.once('connect', () => (isReached = true));
    isAccepted = watchLogin(client, parameters, enableChannelBinding);
    await client.connect();
    if (await isWanted(client, parameters)) return client;
    hangUp();
    const message = `Postgres at ${target.host}:${target.port} is a standby, or takes no writes.`;
    return { error: new LakejoinError('unavailable', message, 'List the primary in source.postgres.'), next: 'host' };
  } catch (error) {
    hangUp();
    const isDown =
      (client && !isReached) || codeOf(error) === CANNOT_CONNECT_NOW || messageOf(error) === 'timeout expired';
    const isFinal = isAccepted() || (isReached && error instanceof LakejoinError);
    return { error, next: isDown ? 'host' : isFinal ? 'nothing' : 'encryption' };
  } finally {
    signal.removeEventListener('abort', hangUp);
  }
}

function clientConfig(parameters: Parameters, { host, address, port }: Target, isReplication: boolean): object {
  const { user, dbname, password, passfile } = parameters;
  const entry = [host === SOCKET_FOLDER ? 'localhost' : host, `${port}`, dbname!, user!];
  return {
    host: address,
    port,
    user,
    database: dbname,
    password: () => password ?? readPassword(passfile!, entry),
    options: parameters.options,
    application_name: parameters.application_name ?? parameters.fallback_application_name ?? 'lakejoin',
    sslnegotiation: (!address.startsWith('/') && parameters.sslnegotiation) || 'postgres',
    connectionTimeoutMillis: 1000 * Number(parameters.connect_timeout ?? CONNECT_TIMEOUT_S),
    keepAlive: parameters.keepalives !== '0',
    keepAliveInitialDelayMillis: 1000 * Math.max(Number(parameters.keepalives_idle ?? KEEPALIVE_S), 0),
    ...(isReplication && { replication: 'database' }),
  };
}

async function isWanted(client: Client, { target_session_attrs: wanted = 'any' }: Parameters): Promise<boolean> {
  if (wanted === 'any') return true;
  const test = wanted === 'primary' ? 'pg_is_in_recovery()' : `current_setting('transaction_read_only')::bool`;
  return (await client.query(`select where not ${test}`)).rowCount === 1;
}

/** Of two attempts, the one that the server does not allow at all says least about what is wrong. */
function vagueness({ error }: Failure): number {
  if (messageOf(error) === NO_TLS) return 3;
  if (isFromServer(error)) return codeOf(error) === NO_HBA_ENTRY ? 2 : 0;
  return 1;
}
