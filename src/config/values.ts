import { resolve } from 'node:path';
import { identifier } from '../duckdb/quote.js';
import { parseUrl } from '../postgres/libpq/url.js';
import { foldCase } from '../sql/names.js';
import type { StoreLocation } from '../storage/store.js';
import type { Address, Config } from './config.js';
import { Mistake } from './mistake.js';
import { parseDuration, parseSize } from './units.js';

/** Postgres cuts names at 63 bytes. */
export const LONGEST_PIPELINE_NAME = 63 - 'lakejoin_'.length;
const LONGEST_NAME = 128;

export function pipelineName(text: string): string {
  if (/^[a-z0-9_]+$/.test(text) && text.length <= LONGEST_PIPELINE_NAME) return text;
  throw new Mistake(
    'cannot name a replication slot',
    `Use up to ${LONGEST_PIPELINE_NAME} lower-case ASCII letters, digits and underscores.`,
  );
}

/** The name of a table or a column, both of which Hudi puts in an Avro schema. */
export function hudiName(text: string): string {
  if (/^_hoodie_/i.test(text)) throw new Mistake("uses Hudi's own prefix _hoodie_", 'Choose another name.');
  if (/^[A-Za-z_]\w*$/.test(text) && text.length <= LONGEST_NAME) return text;
  throw new Mistake(
    'is not a name that Hudi accepts',
    text.includes(',')
      ? 'Write several columns as a list, such as [order_id, line].'
      : `Use up to ${LONGEST_NAME} ASCII letters, digits and underscores, not starting with a digit.`,
  );
}

export function tableName(text: string): string {
  try {
    return hudiName(text);
  } catch (mistake) {
    const { problem, remedy } = mistake as Mistake;
    throw new Mistake(problem, `${remedy} To replicate a Postgres table under another name, give its own under from.`);
  }
}

export function duration(least: string, most: string): (text: string) => number {
  return bounded(parseDuration, least, most, 'a duration with a unit', 'Use ms, s, m, h or d, as in 30s or 1h30m.');
}

export function size(least: string, most: string): (text: string) => number {
  return bounded(parseSize, least, most, 'a size with a unit', 'Use MB, GB, MiB or GiB, as in 512MB or 1.5GB.');
}

function bounded(
  parse: (text: string) => number | undefined,
  least: string,
  most: string,
  kind: string,
  remedy: string,
): (text: string) => number {
  return (text) => {
    const amount = parse(text);
    if (amount === undefined) throw new Mistake(`is not ${kind}`, remedy);
    if (amount < parse(least)!) throw new Mistake('is too small', `Give at least ${least}.`);
    if (amount > parse(most)!) throw new Mistake('is too large', `Give at most ${most}.`);
    return amount;
  };
}

export function httpAddress(text: string): Config['http'] {
  if (text.toLowerCase() === 'false') return false;
  const address = parseAddress(text);
  if (address) return address;
  throw new Mistake('is not an address to listen on', 'Write a host and a port, such as 127.0.0.1:9464, or false.');
}

function parseAddress(text: string): Address | undefined {
  const [, ipv6, host, port] = /^(?:(?:\[([\da-fA-F:.]+)\]|([\w.-]+)):)?(\d{1,5})$/.exec(text) ?? [];
  return Number(port) <= 65535 ? { host: ipv6 ?? host ?? '127.0.0.1', port: Number(port) } : undefined;
}

export function postgresUrl(text: string): string {
  if (parseUrl(text)) return text;
  throw new Mistake(
    text ? 'is not a Postgres URL' : 'is empty',
    'Write postgres://user:password@host:5432/database, with any # / ? % in the password as %23 %2F %3F %25.',
  );
}

export function publicationName(text: string): string {
  if (Buffer.byteLength(text) <= 63 && !text.includes('\0')) return text;
  throw new Mistake('cannot name a publication', 'Give its name as pg_publication has it, in at most 63 bytes.');
}

/** A table's name as Postgres reads it, with every part in quotes. */
export function sourceTable(text: string): string {
  const part = String.raw`("(?:[^"\0]|"")+"|[A-Za-z_\P{ASCII}][\w$\P{ASCII}]*)`;
  const [, ...parts] = new RegExp(`^(?:${part}\\.)?${part}$`, 'u').exec(text) ?? [];
  const quoted = (name: string): string => (name.startsWith('"') ? name : identifier(foldCase(name)));
  if (parts.length > 0) return parts.filter(Boolean).map(quoted).join('.');
  throw new Mistake(
    'does not name a table',
    `Write table or schema.table, as in SQL. If it starts with a quote, put it all in single quotes: '"My Table"'.`,
  );
}

export function sourceColumn(text: string): string {
  if (/^[^.]+(\.[^.]+){1,2}$/.test(text)) return text;
  throw new Mistake('does not name a column', 'Write table.column or schema.table.column.');
}

export function columnType(text: string): string {
  if (/^[a-z][\w ]*(\( *\d+ *(, *\d+ *)?\))?(\[\])*$/i.test(text)) return text;
  throw new Mistake(
    'is not the name of a type',
    'Write a DuckDB type such as DOUBLE or VARCHAR. Inside { }, put one with a comma in quotes: "DECIMAL(18,2)".',
  );
}

export function localPath(text: string, folder: string): string {
  if (/^~(\/|$)/.test(text)) throw new Mistake('starts with ~, which only a shell expands', 'Write ${HOME} instead.');
  if (text.includes('\0')) throw new Mistake('holds a NUL character', 'Remove it.');
  return resolve(folder, text);
}

export function storageUrl(text: string, folder: string): StoreLocation {
  if (!/^[a-z][a-z\d+.-]*:/i.test(text)) return { kind: 'folder', path: localPath(text, folder) };
  const [, bucket, path = ''] = /^s3a?:\/\/([\w.-]{3,255})(\/.*)?$/i.exec(text) ?? [];
  const segments = path.split('/').filter(Boolean);
  if (bucket === undefined || segments.some((segment) => /^\.\.?$/.test(segment))) {
    throw new Mistake(
      'is neither an S3 URL nor a folder',
      'Write s3://bucket/prefix or a path such as ./lake. The address of an S3 server belongs in storage.endpoint.',
    );
  }
  return { kind: 's3', bucket, prefix: segments.map((segment) => `${segment}/`).join('') };
}

export function endpointUrl(text: string): string {
  if (text.includes('@')) {
    throw new Mistake('holds credentials', 'Put them in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY instead.');
  }
  if (/^https?:\/\/[^?#]+$/i.test(text) && URL.canParse(text)) return text.replace(/\/$/, '');
  throw new Mistake('is not an HTTP URL', 'Write a scheme, host and port, such as http://127.0.0.1:9000.');
}

export function regionName(text: string): string {
  if (/^[a-z\d]+(-[a-z\d]+)*$/i.test(text)) return text;
  throw new Mistake('is not the name of a region', 'Write one such as eu-west-1.');
}

/** Athena takes no other characters. */
export function glueDatabase(text: string): string {
  if (/^[a-z0-9_]{1,255}$/.test(text)) return text;
  throw new Mistake('is not a name for a Glue database', 'Use lower-case letters, digits and underscores.');
}

export function oneOf<const Choice extends string>(choices: readonly Choice[]): (text: string) => Choice {
  return (text) => {
    const choice = choices.find((it) => it === text.toLowerCase());
    if (choice) return choice;
    throw new Mistake('is not a known choice', `Choose among ${choices.join(', ')}.`);
  };
}

export function wholeNumber(least: number, most: number): (text: string) => number {
  const parse = (text: string): number | undefined => (/^\d+$/.test(text) ? Number(text) : undefined);
  return bounded(parse, `${least}`, `${most}`, 'a whole number', `Give one from ${least} to ${most}.`);
}

/** The name of a topic or a consumer group. */
export function kafkaName(text: string): string {
  if (/^(?!\.\.?$)[\w.-]{1,249}$/.test(text)) return text;
  throw new Mistake('is not a name that Kafka accepts', 'Use up to 249 ASCII letters, digits and the signs . _ -');
}

/** Several may be given with commas between them, as Kafka's own tools take them. */
export function brokerAddresses(text: string): Address[] {
  return text.split(',').map((part) => {
    const address = part.includes(':') && parseAddress(part.trim());
    if (address) return address;
    throw new Mistake('is not the address of a broker', 'Write a host and a port with no scheme, such as kafka:9092.');
  });
}

/** The name by which SQL knows a topic or a function. */
export function sqlName(text: string): string {
  if (/^[A-Za-z_]\w*$/.test(text) && text.length <= LONGEST_NAME) return text;
  throw new Mistake(
    'is not a plain name for SQL',
    `Use up to ${LONGEST_NAME} ASCII letters, digits and underscores. A topic's name in Kafka goes under topic.`,
  );
}

/** A day or a time in ISO 8601, as Unix milliseconds. Without an offset it is in UTC. */
export function utcTime(text: string): number {
  const [, day, time = '00:00', zone = 'Z'] =
    /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d)?)(Z|[+-]\d\d:\d\d)?)?$/.exec(text) ?? [];
  const ms = Date.parse(`${day}T${time}${zone}`);
  // Date.parse takes 30 February for a day in March.
  if (!Number.isNaN(ms) && new Date(day!).toISOString().startsWith(day!)) return ms;
  throw new Mistake('is not a day or a time', 'Write one such as 2026-05-28 or 2026-05-28T06:00, which are in UTC.');
}

export function urlOf(schemes: readonly string[], text: string): string {
  if (URL.canParse(text) && schemes.includes(new URL(text).protocol.slice(0, -1))) return text;
  throw new Mistake('is not a URL of the right kind', `Start it with ${schemes.join(':// or ')}://.`);
}

/** One address, with or without a name before it. */
export function mailAddress(text: string): string {
  const address = /^[^<>]*<(.*)>$/.exec(text)?.[1] ?? text;
  if (/^[^\s@<>,;]+@[^\s@<>,;]+$/.test(address) && !/\p{Cc}/u.test(text)) return text;
  throw new Mistake(
    'is not a mail address',
    'Write data@example.com or "Data <data@example.com>", and several as a list.',
  );
}
