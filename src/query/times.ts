import { LakejoinError } from '../errors.js';
import { type Instant, instantAt } from '../hudi/instant.js';

/** The changes that a query sees: those after `since`, up to and including `asOf`. */
export interface Period {
  readonly asOf: Instant | undefined;
  readonly since: Instant | undefined;
}

const INSTANT = /^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(\d{3})?$/;
const ISO_TIME =
  /^(\d{4})-(\d\d)-(\d\d)(?:[T ](\d\d):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s?(?:Z|([+-])([01]\d|2[0-3])(?::?([0-5]\d))?)?)?$/i;

export function parsePeriod(asOfText: string | undefined, sinceText: string | undefined): Period {
  const asOf = asOfText === undefined ? undefined : parseTime('--as-of', asOfText);
  const since = sinceText === undefined ? undefined : parseTime('--since', sinceText);
  if (asOf && since && since > asOf) {
    const message = `--since ${sinceText} is later than --as-of ${asOfText}.`;
    throw new LakejoinError('config', message, 'Give the start of the period to --since, and its end to --as-of.');
  }
  return { asOf, since };
}

/** Keeps milliseconds, which other writers' instants have. */
function parseTime(flag: string, text: string): Instant {
  const [, year, month, day, hour = '00', minute = '00', second = '00', fraction = '', sign, hours = 0, minutes = 0] =
    INSTANT.exec(text) ?? ISO_TIME.exec(text) ?? [];
  const local = Date.parse(`${year}-${month}-${day}T${hour}:${minute}:${second}Z`);
  const utc = local - (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
  // JavaScript takes 30 February for a day in March.
  const exists = !Number.isNaN(local) && instantAt(local) === [year, month, day, hour, minute, second].join('');
  if (!exists || !/^\d{4}-/.test(new Date(utc).toISOString())) {
    throw new LakejoinError(
      'config',
      `${flag} ${JSON.stringify(text)} is not a time.`,
      'Give an instant (20270104113000), an ISO time (2027-01-04T11:30:00+01:00) or a date (2027-01-04). ' +
        'A time without an offset is in UTC.',
    );
  }
  return (instantAt(utc) + fraction.padEnd(3, '0').slice(0, 3).replace('000', '')) as Instant;
}
