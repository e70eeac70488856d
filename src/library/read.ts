import type { RecordBatch } from 'apache-arrow';
import type { Config } from '../config/config.js';
import { identifier, identifiers, literal } from '../duckdb/quote.js';
import { asLakejoinError, LakejoinError } from '../errors.js';
import type { QueryOptions, ReadOptions, Value } from './types.js';

/** Each loop over it runs the query anew. Every failure, even that of `sql`, comes out of the loop. */
export function readBatches(config: Config, sql: () => string, options: QueryOptions): AsyncIterable<RecordBatch> {
  const { asOf, since, readOptimized, signal } = options;
  return {
    async *[Symbol.asyncIterator]() {
      try {
        const [{ streamQuery }, { arrowBatches }] = await Promise.all([
          import('../query/run.js'),
          import('../query/formats/arrow.js'),
        ]);
        const period = { asOf: timeText(asOf), since: timeText(since) };
        yield* streamQuery(config, sql(), { ...period, readOptimized, signal }, arrowBatches);
      } catch (error) {
        throw signal?.aborted && error === signal.reason ? error : asLakejoinError(error);
      }
    },
  };
}

/** Names and values stay text, so they may come from anyone. */
export function tableSql(table: string, { columns, where = {} }: ReadOptions): string {
  if (columns?.length === 0) {
    throw new LakejoinError('config', '`columns` is empty.', 'Name some columns, or leave it out for all.');
  }
  const conditions = Object.entries(where).map(([column, values]) => conditionSql(column, [values].flat()));
  const filter = conditions.length > 0 ? ` where ${conditions.join(' and ')}` : '';
  return `select ${columns ? identifiers(columns) : '*'} from ${identifier(table)}${filter}`;
}

function conditionSql(column: string, values: readonly Value[]): string {
  const name = identifier(column);
  const listed = values.filter((value) => value !== null).map((value) => valueSql(column, value));
  const cases = [listed.length > 0 && `${name} in (${listed.join(', ')})`, values.includes(null) && `${name} is null`];
  return `(${cases.filter(Boolean).join(' or ') || 'false'})`;
}

function valueSql(column: string, value: Value): string {
  if (typeof value === 'string' && !value.includes('\0')) return literal(value);
  if (typeof value === 'number') return Number.isFinite(value) ? String(value) : `${literal(String(value))}::double`;
  if (typeof value === 'bigint' || typeof value === 'boolean') return String(value);
  if (isValidDate(value)) return `${literal(value.toISOString())}::timestamptz`;
  throw new LakejoinError(
    'config',
    `\`where\` gives ${column} a value that no column can hold.`,
    'Give a string without NUL, a number, a bigint, a boolean, a valid Date or null, or an array of them.',
  );
}

function timeText(time: string | Date | undefined): string | undefined {
  return isValidDate(time) ? time.toISOString() : time?.toString();
}

function isValidDate(value: unknown): value is Date {
  return value instanceof Date && !Number.isNaN(value.getTime());
}
