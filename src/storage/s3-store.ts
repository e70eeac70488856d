import { stat } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import {
  CopyObjectCommand,
  DeleteObjectCommand,
  DeleteObjectsCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
} from '../packages/s3.js';
import { onDisk, readRange, save } from './disk.js';
import { checkedKey, checkedPrefix, sortedByKey } from './keys.js';
import type { S3Location } from './s3-client.js';
import { isAbsent, isFailedCondition, reportedFailure, required, unless } from './s3-errors.js';
import { PART_BYTES, uploadInParts } from './s3-multipart.js';
import { S3Ranges } from './s3-ranges.js';
import { type Attempt, DEFAULT_PATIENCE, type Patience, S3Requests } from './s3-requests.js';
import type { ListedObject, ListOptions, Store, StoredObject } from './store.js';

const KEYS_PER_DELETE = 1000;
/** A copy's size is unknown here. One that hangs is caught by its silence. */
const COPY_ALLOWANCE_BYTES = 64 * 2 ** 20;
const UNSAFE_IN_XML = /[\p{Cc}\ufffe\uffff]/u;

/** Objects under one prefix of a bucket, on Amazon S3 or a compatible store. */
export class S3Store implements Store {
  readonly url: string;
  readonly #bucket: string;
  readonly #prefix: string;
  readonly #isAmazon: boolean;
  readonly #requests: S3Requests;

  constructor(location: S3Location, patience: Patience = DEFAULT_PATIENCE) {
    this.url = `s3://${location.bucket}/${location.prefix}`.slice(0, -1);
    this.#bucket = location.bucket;
    this.#prefix = location.prefix;
    this.#isAmazon = location.endpoint === undefined;
    this.#requests = new S3Requests(location, patience);
  }

  get(key: string): Promise<StoredObject | undefined> {
    return this.#requests.run(`read ${this.url}/${key}`, 'urgentMs', (attempt) => this.#read(key, attempt));
  }

  download(key: string, file: string): Promise<boolean> {
    return this.#requests.run(`read ${this.url}/${key}`, 'normalMs', async (attempt) => {
      const object = await this.#open(key, attempt);
      if (object) await save(object.body, file);
      return object !== undefined;
    });
  }

  /** A reader of parts of an object. It makes no request yet. */
  rangesOf(key: string): S3Ranges {
    return new S3Ranges(this.#requests, this.#object(key), `read ${this.url}/${key}`);
  }

  async put(key: string, body: Buffer): Promise<void> {
    await this.#requests.run(`write ${this.url}/${key}`, 'normalMs', ({ client, options, allow }) => {
      allow(body.length);
      return client.send(new PutObjectCommand({ ...this.#object(key), Body: body }), options);
    });
  }

  async upload(key: string, file: string): Promise<void> {
    const { size } = await onDisk(`read ${file}`, () => stat(file));
    const read = (position: number, length: number): Promise<Buffer> => readRange(file, position, length);
    if (size <= PART_BYTES) return this.put(key, await read(0, size));
    return uploadInParts(this.#requests, { object: this.#object(key), action: `write ${this.url}/${key}`, size, read });
  }

  swap(key: string, body: Buffer, expected: string | undefined): Promise<string | undefined> {
    const condition = expected === undefined ? { IfNoneMatch: '*' } : { IfMatch: expected };
    return this.#requests.run(`write ${this.url}/${key}`, 'urgentMs', async (attempt) => {
      // Some releases of MinIO let If-Match pass when the object is gone.
      if (expected !== undefined && !this.#isAmazon && !(await this.#read(key, attempt))) return undefined;
      attempt.allow(body.length);
      const command = new PutObjectCommand({ ...this.#object(key), Body: body, ...condition });
      const reply = await unless(isFailedCondition, attempt.client.send(command, attempt.options));
      return reply && required(reply.ETag);
    });
  }

  copy(from: string, to: string): Promise<boolean> {
    return this.#requests.run(`write ${this.url}/${to}`, 'normalMs', async ({ client, options, allow }) => {
      allow(COPY_ALLOWANCE_BYTES);
      const CopySource = `${this.#bucket}/${this.#object(from).Key}`.split('/').map(encodeURIComponent).join('/');
      const command = new CopyObjectCommand({ ...this.#object(to), CopySource });
      const reply = await unless(isAbsent, client.send(command, options));
      if (reply && !reply.CopyObjectResult?.ETag) throw reportedFailure('InternalError', 'the copy did not finish');
      return reply !== undefined;
    });
  }

  async list(prefix: string, { shallow, after, folders }: ListOptions = {}): Promise<ListedObject[]> {
    const query = {
      Bucket: this.#bucket,
      Prefix: this.#prefix + checkedPrefix(prefix),
      Delimiter: shallow ? '/' : undefined,
      StartAfter: after === undefined ? undefined : this.#prefix + after,
      EncodingType: 'url' as const,
    };
    const objects: ListedObject[] = [];
    let ContinuationToken: string | undefined;
    do {
      await this.#requests.run(`list ${this.url}/${prefix}`, 'normalMs', async ({ client, options }) => {
        const page = await client.send(new ListObjectsV2Command({ ...query, ContinuationToken }), options);
        ContinuationToken = required(page.IsTruncated) ? required(page.NextContinuationToken) : undefined;
        for (const { Key, Size, LastModified } of page.Contents ?? []) {
          const key = page.EncodingType === 'url' ? decodeURIComponent(Key!.replaceAll('+', ' ')) : Key!;
          // Hadoop and web consoles store empty objects that stand for folders.
          if (key.endsWith('/') && !folders) continue;
          objects.push({ key: key.slice(this.#prefix.length), size: Size!, modified: LastModified!.getTime() });
        }
      });
    } while (ContinuationToken);
    return sortedByKey(objects);
  }

  async delete(keys: readonly string[], { folders }: ListOptions = {}): Promise<void> {
    const action = `delete from ${this.url}`;
    const batched = keys
      .filter((key) => !UNSAFE_IN_XML.test(key))
      .map((key) => ({
        Key: folders && key.endsWith('/') ? this.#prefix + checkedPrefix(key) : this.#object(key).Key,
      }));
    for (let start = 0; start < batched.length; start += KEYS_PER_DELETE) {
      const Delete = { Objects: batched.slice(start, start + KEYS_PER_DELETE), Quiet: true };
      await this.#requests.run(action, 'normalMs', async ({ client, options }) => {
        const reply = await client.send(new DeleteObjectsCommand({ Bucket: this.#bucket, Delete }), options);
        const failure = reply.Errors?.find(({ Code }) => Code !== 'NoSuchKey');
        if (failure) throw reportedFailure(failure.Code ?? 'InternalError', `${failure.Key}: ${failure.Message}`);
      });
    }
    for (const key of keys.filter((key) => UNSAFE_IN_XML.test(key))) {
      await this.#requests.run(action, 'normalMs', ({ client, options }) =>
        unless(isAbsent, client.send(new DeleteObjectCommand(this.#object(key)), options)),
      );
    }
  }

  close(): void {
    this.#requests.close();
  }

  #object(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.#bucket, Key: this.#prefix + checkedKey(key) };
  }

  async #read(key: string, attempt: Attempt): Promise<StoredObject | undefined> {
    const object = await this.#open(key, attempt);
    return object && { body: Buffer.concat(await object.body.toArray()), version: object.version };
  }

  async #open(key: string, attempt: Attempt): Promise<{ body: Readable; version: string } | undefined> {
    const reply = await unless(isAbsent, attempt.client.send(new GetObjectCommand(this.#object(key)), attempt.options));
    if (!reply) return undefined;
    const body = reply.Body as Readable;
    if (reply.ETag === undefined) body.destroy();
    attempt.allow(reply.ContentLength ?? 0);
    return { body, version: required(reply.ETag) };
  }
}
