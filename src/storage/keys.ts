import { LakejoinError } from '../errors.js';
import type { ListedObject } from './store.js';

/** Refuses a key that would leave the root, or that a folder and S3 would read differently. */
export function checkedKey(key: string): string {
  if (!/(^|\/)\.{0,2}(\/|$)|\0/.test(key)) return key;
  throw new LakejoinError(
    'fatal',
    `${JSON.stringify(key)} is not a valid object name.`,
    'Check that no other program has edited the files in the lake.',
  );
}

export function checkedPrefix(prefix: string): string {
  return prefix && `${checkedKey(prefix.replace(/\/$/, ''))}/`;
}

/** S3 orders keys by their UTF-8 bytes, which JavaScript's `<` does not. */
export function sortsAfter(key: string, other: string): boolean {
  return Buffer.compare(Buffer.from(key), Buffer.from(other)) > 0;
}

export function sortedByKey(objects: readonly ListedObject[]): ListedObject[] {
  return objects
    .map((object) => ({ object, bytes: Buffer.from(object.key) }))
    .sort((left, right) => Buffer.compare(left.bytes, right.bytes))
    .map(({ object }) => object);
}
