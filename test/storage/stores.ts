import { type ChildProcess, spawn } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { openStore } from '../../src/storage/open.js';
import type { Store, StoreLocation } from '../../src/storage/store.js';
import { temporaryFolder } from '../support/folder.js';
import { createBucket } from '../support/minio.js';

export async function folderLocation() {
  return { kind: 'folder', path: join(await temporaryFolder(), 'lake') } as const;
}

export async function s3Location() {
  const { bucket, endpoint } = await createBucket();
  return { kind: 's3', bucket, prefix: 'my lake/silver/', endpoint } as const;
}

export async function open(location: StoreLocation): Promise<Store> {
  const store = await openStore(location);
  onTestFinished(() => store.close());
  return store;
}

export async function keysOf(store: Store, ...args: Parameters<Store['list']>): Promise<string[]> {
  return (await store.list(...args)).map(({ key }) => key);
}

export async function textOf(store: Store, key: string): Promise<string | undefined> {
  return (await store.get(key))?.body.toString();
}

/** A process that adds one to the object `counter`, `times` times, and prints each value that it wrote. */
export function startCounter(location: StoreLocation, times: number): ChildProcess {
  const script = fileURLToPath(new URL('counter-process.ts', import.meta.url));
  const child = spawn(process.execPath, ['--import', 'tsx', script, JSON.stringify(location), String(times)]);
  onTestFinished(() => void child.kill('SIGKILL'));
  return child;
}
