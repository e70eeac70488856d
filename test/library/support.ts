import { join } from 'node:path';
import type { RecordBatch } from 'apache-arrow';
import { onTestFinished } from 'vitest';
import { type ConfigObject, LakejoinError, type OpenOptions, openPipeline, type Pipeline } from '../../src/index.js';
import type { TestPipeline } from '../support/pipeline.js';

/** The library on a test pipeline's config, given as an object. It is stopped when the test ends. */
export async function openLibrary(rig: TestPipeline, changes: object = {}, options?: OpenOptions): Promise<Pipeline> {
  const config = { ...rig.config, state: join(rig.folder, '.lakejoin'), ...changes } as ConfigObject;
  const pipeline = await openPipeline(config, options);
  onTestFinished(() => pipeline.stop());
  return pipeline;
}

/** A logger that needs its `this`, as pino does. */
export class Recorder {
  readonly messages: string[] = [];
  debug(_: object, message: string): void {
    this.messages.push(message);
  }
  readonly info = this.debug;
  readonly warn = this.debug;
  readonly error = this.debug;
}

export async function batchesOf(batches: AsyncIterable<RecordBatch>): Promise<RecordBatch[]> {
  const kept = [];
  for await (const batch of batches) kept.push(batch);
  return kept;
}

export async function rowsOf(batches: AsyncIterable<RecordBatch>): Promise<any[]> {
  return (await batchesOf(batches)).flatMap((batch) => batch.toArray().map((row) => row.toJSON()));
}

/** What a call fails with, which must be a `LakejoinError`. */
export async function failureOf(call: Promise<unknown>): Promise<string> {
  const error = await call.then(
    () => new Error('It did not fail.'),
    (error: unknown) => error,
  );
  if (!(error instanceof LakejoinError)) throw error;
  return `${error.kind}: ${error.message} ${error.remedy}`;
}
