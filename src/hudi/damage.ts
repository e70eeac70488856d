import { asResourceError, duckdbProblem } from '../duckdb/errors.js';
import { LakejoinError, messageOf } from '../errors.js';

/** A table's file that is missing or cannot be read. */
export class DamagedFile extends LakejoinError {
  constructor(key: string, problem: string, options?: ErrorOptions) {
    super(
      'fatal',
      `The lake file ${key} ${problem}.`,
      'Run `lakejoin verify --repair` to write its rows again from Postgres. If the table reads a topic, restore the file, or run `lakejoin resync` with its name. If a job writes it, backfill the interval.',
      { ...options, summary: 'A lake file is missing or damaged.' },
    );
  }
}

/** Also what a slow reader sees when the service cleans a file under it. Opening the table again cures that. */
export class MissingFile extends DamagedFile {
  constructor(key: string) {
    super(key, 'is missing');
  }
}

/** Blames a failure to read on the files named, unless storage, the disk or memory is at fault: then it is rethrown. */
export function asDamage(cause: unknown, files: string): DamagedFile {
  if (cause instanceof DamagedFile) return cause;
  const isReadError = /^(?!Binder|Parser|Catalog|INTERRUPT)([\w ]+ )?Error: /.test(messageOf(cause));
  if (cause instanceof LakejoinError || asResourceError(cause) || !isReadError) throw cause;
  return new DamagedFile(files, `cannot be read: ${duckdbProblem(cause).slice(0, -1)}`, { cause });
}
