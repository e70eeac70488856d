import type { ListedObject, ListOptions, Store, StoredObject } from '../../src/storage/store.js';

/** Carries out a request's effect at some time, or never, and settles its promise as it likes. */
export type Send = <Result>(operation: string, key: string, effect: () => Result) => Promise<Result>;

/** The objects themselves. Each effect on them is atomic. */
export class Bucket {
  readonly objects = new Map<string, StoredObject>();
  /** Called after an object was written or deleted. */
  onChange: (key: string) => void = () => undefined;
  #versions = 0;

  write(key: string, body: Buffer): string {
    const version = `${++this.#versions}`;
    this.objects.set(key, { body, version });
    this.onChange(key);
    return version;
  }

  remove(key: string): void {
    if (this.objects.delete(key)) this.onChange(key);
  }

  keys(prefix: string): string[] {
    return [...this.objects.keys()].filter((key) => key.startsWith(prefix));
  }
}

/** One process's way to a bucket. There is no disk: the name of a local file is its content. */
export class MemoryStore implements Store {
  readonly url = 'memory:';

  constructor(
    readonly bucket: Bucket,
    readonly send: Send,
  ) {}

  get(key: string): Promise<StoredObject | undefined> {
    return this.send('get', key, () => this.bucket.objects.get(key));
  }

  download(): Promise<boolean> {
    throw new Error('The commit protocol downloads nothing.');
  }

  put(key: string, body: Buffer): Promise<void> {
    return this.send('put', key, () => void this.bucket.write(key, body));
  }

  upload(key: string, file: string): Promise<void> {
    return this.put(key, Buffer.from(file));
  }

  swap(key: string, body: Buffer, expected: string | undefined): Promise<string | undefined> {
    const { bucket } = this;
    return this.send('swap', key, () =>
      bucket.objects.get(key)?.version === expected ? bucket.write(key, body) : undefined,
    );
  }

  copy(from: string, to: string): Promise<boolean> {
    return this.send('copy', to, () => {
      const source = this.bucket.objects.get(from);
      if (source) this.bucket.write(to, source.body);
      return source !== undefined;
    });
  }

  list(prefix: string, { shallow, after = '' }: ListOptions = {}): Promise<ListedObject[]> {
    const isWanted = (key: string): boolean => key > after && !(shallow && key.includes('/', prefix.length));
    return this.send('list', prefix, () =>
      this.bucket
        .keys(prefix)
        .filter(isWanted)
        .sort()
        .map((key) => ({ key, size: 1, modified: 0 })),
    );
  }

  /** A request for each key, since a batch is not atomic. They go by age, because names hold random ids. */
  async delete(keys: readonly string[]): Promise<void> {
    const age = (key: string): number => Number(this.bucket.objects.get(key)?.version ?? 0);
    const byAge = keys.toSorted((a, b) => age(a) - age(b));
    await Promise.all(byAge.map((key) => this.send('delete', key, () => this.bucket.remove(key))));
  }

  close(): void {}
}
