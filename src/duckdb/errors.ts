import { codeOf, LakejoinError, messageOf } from '../errors.js';

const FOLDER_SETTINGS = { state: '`state`', temporary: 'TMPDIR' };

/** Explains a lack of disk or memory, whether DuckDB or Node met it. Undefined for any other error. */
export function asResourceError(
  cause: unknown,
  folder: keyof typeof FOLDER_SETTINGS = 'state',
): LakejoinError | undefined {
  if (cause instanceof LakejoinError) return undefined;
  const message = messageOf(cause);
  const isFull = /No space left|Disk quota|File too large|failed to offload/.test(message);
  if (isFull || ['ENOSPC', 'EDQUOT', 'EFBIG'].includes(codeOf(cause) ?? '')) {
    const remedy = `Free some space, or point ${FOLDER_SETTINGS[folder]} at a larger disk.`;
    const summary = `The ${folder} folder's disk is full.`;
    return new LakejoinError('unavailable', summary, remedy, { cause, summary });
  }
  if (!/Out of Memory|failed to (allocate|pin)/.test(message)) return undefined;
  const summary = 'The work does not fit in memory.';
  return new LakejoinError('fatal', summary, 'Raise `memory` in the config.', { cause, summary });
}

/** The first line of DuckDB's message, without its wrappers. */
export function duckdbProblem(error: unknown): string {
  return messageOf(error)
    .replace(/^.*?\w Error: /, '')
    .split('\n')[0]!
    .replace(/[.!]?\s*$/, '.');
}
