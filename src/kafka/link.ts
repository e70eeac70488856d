import { readFile } from 'node:fs/promises';
import { createSecureContext, type SecureContext } from 'node:tls';
import type { KafkaConfig, SaslConfig } from '../config/kafka-config.js';
import { LakejoinError, messageOf } from '../errors.js';
import {
  type API,
  apiVersionsV3,
  AuthenticationError,
  saslAuthenticateV2,
  saslHandshakeV1,
  saslPlain,
  saslScramSha,
} from '../packages/kafka.js';
import { codesOf, connectionFailure, KafkaError, refusal, rootOf } from './errors.js';
import { Wire } from './wire.js';

export type Broker = KafkaConfig['brokers'][number];

export interface Security {
  readonly tls: SecureContext | undefined;
  readonly sasl: SaslConfig | undefined;
}

export interface Sending {
  /** Completes "Kafka refused to". */
  readonly action: string;
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal | undefined;
}

const CONNECT_TIMEOUT_MS = 8_000;
const REQUEST_TIMEOUT_MS = 15_000;
const USED_SHARE_OF_SESSION = 0.5;

export function nameOf({ host, port }: Broker): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

export async function loadSecurity({ tls, sasl }: KafkaConfig): Promise<Security> {
  try {
    const [ca, cert, key] = await Promise.all([tls?.ca, tls?.cert, tls?.key].map(async (it) => it && readFile(it)));
    return { tls: tls && createSecureContext({ ca, cert, key }), sasl };
  } catch (error) {
    const message = `Cannot use the files of \`kafka.tls\`: ${messageOf(error)}`;
    throw new KafkaError('TLS', 'config', message, 'Name readable PEM files, and a key that has no passphrase.');
  }
}

/** One connection to a broker. It carries one request at a time, since a broker would queue the second anyway. */
export class Link {
  readonly #wire: Wire;
  #versions: ReadonlyMap<number, { minVersion: number; maxVersion: number }> | undefined;
  #expiry = Infinity;

  constructor(
    private readonly broker: Broker,
    private readonly security: Security,
  ) {
    this.#wire = new Wire(broker.host, broker.port, security.tls);
  }

  /** A link whose SASL session ages is replaced, which is simpler than authenticating again between requests. */
  get isUsable(): boolean {
    return !this.#wire.breakage && performance.now() < this.#expiry;
  }

  async open(signal?: AbortSignal): Promise<void> {
    const credentials = this.security.sasl?.credentials();
    await this.#guard({ action: 'authenticate', timeoutMs: CONNECT_TIMEOUT_MS, signal }, async () => {
      // It holds no secret. By its answer, TLS has verified the broker.
      const { apiKeys } = await apiVersionsV3.api.async(this.#wire.connection, 'lakejoin', '1');
      this.#versions = new Map(apiKeys.map((it) => [it.apiKey, it]));
      if (credentials) await this.#authenticate(credentials);
    });
  }

  async send<Args extends unknown[], Reply>(api: API<Args, Reply>, args: Args, sending: Sending): Promise<Reply> {
    const offered = this.#versions?.get(api.key);
    if (!offered || api.version < offered.minVersion || api.version > offered.maxVersion) {
      const message = `The broker at ${nameOf(this.broker)} lacks version ${api.version} of Kafka's API ${api.key}.`;
      throw new KafkaError('UNSUPPORTED_VERSION', 'config', message, 'Use Kafka 3.2 or later.');
    }
    return this.#guard(sending, () => api.async(this.#wire.connection, ...args));
  }

  close(why = 'the connection was closed'): void {
    this.#wire.close(new Error(why));
  }

  async #authenticate({ username, password }: ReturnType<SaslConfig['credentials']>): Promise<void> {
    const [connection, { api }, started] = [this.#wire.connection, saslAuthenticateV2, performance.now()];
    const mechanism = this.security.sasl!.mechanism.toUpperCase();
    await saslHandshakeV1.api.async(connection, mechanism);
    const hash = mechanism.endsWith('256') ? 'SHA-256' : 'SHA-512';
    const { sessionLifetimeMs } = await (mechanism === 'PLAIN'
      ? saslPlain.authenticate(api, connection, username, password)
      : saslScramSha.authenticate(api, connection, hash, username, password));
    if (sessionLifetimeMs > 0) this.#expiry = started + Number(sessionLifetimeMs) * USED_SHARE_OF_SESSION;
  }

  async #guard<Result>(sending: Sending, work: () => Promise<Result>): Promise<Result> {
    const { action, timeoutMs = REQUEST_TIMEOUT_MS, signal } = sending;
    signal?.throwIfAborted();
    const timer = setTimeout(() => this.close(`no answer in ${timeoutMs / 1000} s`), timeoutMs);
    const close = (): void => this.close();
    signal?.addEventListener('abort', close);
    try {
      return await work();
    } catch (error) {
      signal?.throwIfAborted();
      throw this.#explain(error, action);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', close);
    }
  }

  #explain(error: unknown, action: string): LakejoinError {
    const root = rootOf(error);
    const codes = codesOf(root);
    if (codes) return refusal(action, codes);
    if (root instanceof AuthenticationError) {
      const message = `The broker at ${nameOf(this.broker)} failed its part of SCRAM: ${root.message}`;
      return new KafkaError('SASL', 'config', message, 'Check that `kafka.brokers` names the right cluster.');
    }
    const failure = connectionFailure(nameOf(this.broker), this.#wire.breakage ?? error);
    this.close();
    return failure;
  }
}
