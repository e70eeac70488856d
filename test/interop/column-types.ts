/** Each Postgres type, from a small base file and from a log. */
import { expect, test } from 'vitest';
import { expectSameRows, type Reader } from './reader.js';
import { createRecorder, logsOf, once } from './recording.js';

const asText = 'VALUE::text';
const asTime = `to_char(VALUE, 'YYYY-MM-DD"T"HH24:MI:SS.US')`;

/** A column's type, its values besides null, and how Postgres spells a value as the drivers do. */
const COLUMNS: Record<string, [type: string, values: string[], spelling?: string]> = {
  flag: ['boolean', ['true', 'false']],
  small: ['smallint', ['-32768', '32767']],
  whole: ['int', ['-2147483648', '0']],
  big: ['bigint', ['-9223372036854775808', '9007199254740993'], asText],
  single: ['real', ['1.5', '-Infinity', 'NaN']],
  wide: ['double precision', ['0.1', '1.7976931348623157e308', 'NaN']],
  digits_5: ['numeric(5,2)', ['-999.99', '0.01'], asText],
  digits_18: ['numeric(18,4)', ['-99999999999999.9999', '12.5'], asText],
  digits_38: ['numeric(38,10)', ['9999999999999999999999999999.9999999999', '-0.0000000001'], asText],
  digits_any: ['numeric', ['1.5', '-123456789012.000000001'], 'VALUE::numeric(38,9)::text'],
  words: ['text', ['', 'é "😀"\n\\']],
  bytes: ['bytea', ['\\x00ff', '\\x'], "encode(VALUE, 'hex')"],
  token: ['uuid', ['a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11']],
  document: ['jsonb', ['{"a": [1, null], "b": "é"}', 'null'], asText],
  day: ['date', ['2024-02-29', '1582-10-10', '0001-01-01', '9999-12-31']],
  clock: ['time', ['23:59:59.999999', '00:00']],
  span: ['interval', ['3 days 04:05:06', '-00:00:01.5'], asText],
  local_time: ['timestamp', ['2024-03-10 02:30:00.000001', '1899-12-31 23:59:59.5', '1500-03-01'], asTime],
  utc_time: [
    'timestamptz',
    ['2024-11-03 01:30:00-08', '1800-01-01 00:00:00+00'],
    asTime.replace('VALUE', "VALUE at time zone 'UTC'"),
  ],
  wholes: ['int[]', ['{1,NULL,3}', '{}']],
  smalls: ['smallint[]', ['{-1,2}']],
  texts: ['text[]', ['{"a,b","",NULL,"NULL"}']],
  days: ['date[]', ['{1500-03-01,NULL}']],
  decimals: ['numeric(5,2)[]', ['{1.50,NULL}'], 'VALUE::text[]'],
};

/** Values that only a query makes: how it does, and how Postgres spells them. */
const NESTED: Record<string, [query: string, spelling: string]> = {
  record: [
    "case when small is not null then {'words': words, 'price': digits_5, 'inner': {'day': day, 'wholes': wholes}} end",
    `case when small is not null then json_build_object(
       'words', words, 'price', digits_5::text, 'inner', json_build_object('day', day, 'wholes', wholes)) end`,
  ],
  records: [
    "case when day is not null then [{'whole': whole, 'price': digits_18}, {'whole': id, 'price': null}] end",
    `case when day is not null then json_build_array(
       json_build_object('whole', whole, 'price', digits_18::text), json_build_object('whole', id, 'price', null)) end`,
  ],
  singles: ["[{'day': day}, null]", "json_build_array(json_build_object('day', day), null)"],
  mapping: [
    "case when small is not null then map {'é': words} when day is not null then map {} end",
    "case when small is not null then json_build_object('é', words) when day is not null then '{}' end",
  ],
  mapped_lists: ['map {id: wholes}', 'json_build_object(id, wholes)'],
  grid: ['[wholes, [id]]', 'json_build_array(wholes, array[id])'],
};

const ROWS = 5;
const columns = Object.entries(COLUMNS);
const quoted = (value?: string) => (value === undefined ? 'null' : `$$${value}$$`);
const insertRows = (firstId: number) =>
  Array.from({ length: ROWS }, (_, row) => {
    const values = columns.map(([, [, values]]) => quoted(values[row]));
    return `insert into samples values (${firstId + row}, ${values.join(', ')})`;
  }).join(';');

export const types = once(async () => {
  const definitions = columns.map(([name, [type]]) => `${name} ${type}`);
  const spellings = columns.map(([name, [, , spelling = 'VALUE']]) => `${spelling.replace('VALUE', name)} as ${name}`);
  const nested = (side: number) => Object.entries(NESTED).map(([name, sql]) => `${sql[side]} as ${name}`);
  const query = `select *, ${nested(0)} from samples`;
  const recorder = await createRecorder(
    `create table samples (id int primary key, ${definitions.join(', ')}); ${insertRows(0)}`,
    { samples: { query, key: ['id'], answer: `select id, ${spellings}, ${nested(1)} from samples` } },
  );
  await recorder.load();
  const { samples: loaded } = await recorder.record();
  await recorder.change(insertRows(ROWS));
  const { samples: withLog } = await recorder.record();
  await recorder.compact();
  const { samples: compacted } = await recorder.record();
  expect(logsOf(withLog)).toHaveLength(1);
  return { 'a base file': loaded, 'a base file and a log': withLog, 'a compacted base file': compacted };
});

export function columnTypeTests(reader: Reader): void {
  test.each(['a base file', 'a base file and a log', 'a compacted base file'] as const)(
    'every column type from %s',
    async (stage) => {
      const { url, rows } = (await types())[stage];
      const read = await reader.read(url);
      expect(read.sort((a, b) => a.id - b.id)).toMatchObject(rows);
      expectSameRows(read, rows);
    },
  );
}
