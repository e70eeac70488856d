import { randomUUID } from 'node:crypto';
import type { Store } from '../storage/store.js';
import { controlPrefix } from './head.js';

/** A reply that nobody has fetched by then belongs to a command that was interrupted. */
const REPLY_LIFETIME_MS = 600_000;

/** Requests to whoever holds the lease, and their replies, as objects in storage. */
export class Mailbox<Request, Reply> {
  readonly #store: Store;
  readonly #prefix: string;

  constructor(store: Store, name: string) {
    this.#store = store;
    this.#prefix = `${controlPrefix(name)}requests/`;
  }

  /** Gives the request's id. */
  async post(request: Request): Promise<string> {
    const id = `${this.#prefix}${Date.now()}-${randomUUID()}`;
    await this.#store.put(`${id}.request`, Buffer.from(JSON.stringify(request)));
    return id;
  }

  replyTo(id: string): Promise<Reply | undefined> {
    return this.#read<Reply>(`${id}.reply`);
  }

  /** Removes a request and its reply. */
  withdraw(id: string): Promise<void> {
    return this.#store.delete([`${id}.request`, `${id}.reply`]);
  }

  /** The oldest request without a reply. */
  async next(): Promise<{ id: string; request: Request } | undefined> {
    const objects = await this.#store.list(this.#prefix);
    const keys = new Set(objects.map(({ key }) => key));
    for (const { key, modified } of objects) {
      const id = key.replace(/\.\w+$/, '');
      if (key.endsWith('.reply') && modified < Date.now() - REPLY_LIFETIME_MS) await this.withdraw(id);
      const request = keys.has(`${id}.reply`) ? undefined : await this.#read<Request>(key);
      if (request) return { id, request };
    }
    return undefined;
  }

  reply(id: string, reply: Reply): Promise<void> {
    return this.#store.put(`${id}.reply`, Buffer.from(JSON.stringify(reply)));
  }

  async #read<Body>(key: string): Promise<Body | undefined> {
    const object = await this.#store.get(key);
    return object && (JSON.parse(object.body.toString()) as Body);
  }
}
