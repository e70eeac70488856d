import { LakejoinError } from '../errors.js';

/** A table's file that is missing or cannot be read. */
export class DamagedFile extends LakejoinError {
  constructor(key: string, problem: string, options?: ErrorOptions) {
    super(
      'fatal',
      `The lake file ${key} ${problem}.`,
      'Run `lakejoin verify --repair` to write its rows again from Postgres.',
      options,
    );
  }
}

/** Also what a slow reader sees when the service cleans a file under it. Opening the table again cures that. */
export class MissingFile extends DamagedFile {
  constructor(key: string) {
    super(key, 'is missing');
  }
}
