export interface ListedObject {
  readonly key: string;
  readonly size: number;
  /** Unix milliseconds, by the store's clock. */
  readonly modified: number;
}

export interface StoredObject {
  readonly body: Buffer;
  /** Changes whenever the body does. */
  readonly version: string;
}

/** From `start` up to, but not including, `end`. */
export interface ByteRange {
  readonly start: number;
  readonly end: number;
}

export interface ListOptions {
  /** Leave out what lies in folders below the prefix. */
  readonly shallow?: boolean;
  /** Only keys that sort after this one. */
  readonly after?: string;
  /** Also the empty objects that Hadoop stores for folders on S3. Their keys end in `/`. `delete` takes them with this option. */
  readonly folders?: boolean;
}

/**
 * Objects under one root, on S3 or in a folder. Keys are relative and use `/`.
 *
 * A write is durable when it resolves, and no reader ever sees part of one. A write that rejects may still have
 * landed, or may land later. Every rejection is a `LakejoinError`, of kind `unavailable` where a retry may help.
 */
export interface Store {
  /** The root, for messages. */
  readonly url: string;

  get(key: string): Promise<StoredObject | undefined>;

  /** Saves an object as a local file, in bounded memory. False if there is no such object. */
  download(key: string, file: string): Promise<boolean>;

  put(key: string, body: Buffer): Promise<void>;

  /** Stores a local file, in bounded memory. The caller must not change the file afterwards, but may delete it. */
  upload(key: string, file: string): Promise<void>;

  /**
   * Writes only if the object is at version `expected` (`undefined`: only if it is absent), atomically across
   * processes. Gives the new version, or `undefined` if the condition failed, which a retry of our own can also cause.
   */
  swap(key: string, body: Buffer, expected: string | undefined): Promise<string | undefined>;

  /** Copies within the store. It replaces `to`. False if `from` is absent. */
  copy(from: string, to: string): Promise<boolean>;

  /** Objects under a prefix that is empty or ends in `/`, sorted by key. */
  list(prefix: string, options?: ListOptions): Promise<ListedObject[]>;

  /** Deletes in no particular order. An absent key is no error. */
  delete(keys: readonly string[], options?: Pick<ListOptions, 'folders'>): Promise<void>;

  close(): void;
}

export type StoreLocation =
  | { readonly kind: 'folder'; readonly path: string }
  | {
      readonly kind: 's3';
      readonly bucket: string;
      /** Empty, or ending in `/`. */
      readonly prefix: string;
      readonly endpoint?: string | undefined;
      readonly region?: string | undefined;
    };
