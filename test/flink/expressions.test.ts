import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { literal } from '../../src/duckdb/quote.js';
import { Draft } from '../../src/flink/draft.js';
import { AGGREGATES, BUILTINS } from '../../src/flink/sql/builtins.js';
import { BEFORE_1970, OVERFLOW } from '../../src/flink/sql/casts.js';
import { orThrow } from '../../src/flink/sql/query.js';
import { Job } from '../../src/flink/syntax/job.js';
import { Translation } from '../../src/flink/translation.js';
import { duckdbType, type Type } from '../../src/flink/types.js';
import { importer, kafka } from './jobs.js';
import { COLUMNS } from './judge/table.js';

/** Flink 1.20.3's type and values for each expression, or its error. judge/record.ts asks it. */
const ANSWERS = readFileSync(join(import.meta.dirname, 'judge/answers.jsonl'), 'utf8')
  .trimEnd()
  .split('\n')
  .map((line) => JSON.parse(line) as [string, string | [string, ...(string | null)[]]])
  .flatMap(([sql, answer]) => (typeof answer === 'string' ? [] : [[sql, answer] as const]));

const REFUSED = new Map<string, string>([
  ['MOD(d, j)', 'DECIMAL % INTEGER'],
  ['r + f', 'FLOAT + DOUBLE'],
  ['AVG(r)', 'AVG of FLOAT'],
  ['SUM(r)', 'SUM of FLOAT'],
  ['REVERSE(n)', 'function REVERSE'],
  ['CAST(d AS DECIMAL(38,18)) * CAST(e AS DECIMAL(38,18))', 'more than 24 places'],
  ['SIGN(i)', 'function SIGN'],
  ['CASE j WHEN 2, 3 THEN 1 ELSE 0 END', 'cannot be read'],
  ['j BETWEEN SYMMETRIC 3 AND 1', 'BETWEEN SYMMETRIC'],
  ["REPLACE(s, u, '-')", 'REPLACE without a constant'],
  ["s LIKE '%a\\_b%'", 'LIKE with a backslash'],
  ["s LIKE '%c\\d%'", 'LIKE with a backslash'],
  ["REGEXP_EXTRACT(s, '(H)?(l|a)', 1)", 'group that a match may lack'],
  ["REGEXP_REPLACE(s, 'l*', '-')", 'matches the empty string'],
  ["TO_TIMESTAMP(DATE_FORMAT(ts, 'dd/MM/yyyy HH:mm'), 'dd/MM/yyyy HH:mm')", 'TO_TIMESTAMP with 2 arguments'],
]);

/** Flink wraps these around or caps them. */
const OVERFLOWING = [
  'sm * sm',
  'i * 10000',
  'CAST(f AS INT)',
  'CAST(b AS INT)',
  'CAST(i AS SMALLINT)',
  'CAST(sm AS TINYINT)',
];

/** The one row in which the value is not Flink's, and the words with which the report tells of that. */
const DIFFERENCES = new Map<string, readonly [row: number, change: string]>([
  ...[
    'CAST(ts AS DATE)',
    'CAST(ts6 AS TIMESTAMP(0))',
    'EXTRACT(YEAR FROM ts)',
    'EXTRACT(SECOND FROM ts)',
    'DAYOFMONTH(ts)',
    'HOUR(ts)',
    'SECOND(ts)',
    'FLOOR(ts TO MONTH)',
  ].map((sql) => [sql, [1, BEFORE_1970]] as const),
  ['UPPER(s)', [3, 'such as ß']],
  ['LOWER(s)', [3, 'a final Σ']],
  ["LPAD(s, 7, '0')", [3, 'emoji']],
]);

const { db } = importer();
const job = new Job();

function translate(sql: string) {
  job.read('job.sql', `INSERT INTO t SELECT ${sql} FROM t`);
  const problem = job.problems.pop();
  if (problem) throw new Error(problem.text);
  const draft = new Draft(job, { file: 'job.sql', line: 1 }, new Set());
  const translation = new Translation(draft);
  const query = translation.query(job.inserts.pop()!);
  const { type } = orThrow(query[0]!.items[0]!.value);
  return { sql: translation.sqlOf(query), type, draft, changes: [...draft.report.changes].join('\n') };
}

beforeAll(async () => {
  job.read('job.sql', kafka('t', COLUMNS));
  const types = [...translate('i').draft.topics.get('t')!.columns!].map(
    ([name, type]) => `${name}: ${literal(duckdbType(type))}`,
  );
  await db().run(
    `create table t as from read_json(${literal(join(import.meta.dirname, 'judge/rows.jsonl'))}, columns = {${types.join()}})`,
  );
});

/** The same for Java's spelling of a value and for DuckDB's. */
function plain(text: string | null, { kind }: Type): unknown {
  if (text === null) return null;
  if (kind === 'double' || kind === 'float') return kind === 'float' ? Math.fround(Number(text)) : Number(text);
  if (kind === 'row') return text.toLowerCase().match(/-?[\d.]+|null/g);
  if (kind !== 'timestamp') return text;
  const [, minute, second = '00', fraction = ''] = /^(.{16})(?::(\d\d))?(?:\.(\d+))?/.exec(text.replace('T', ' '))!;
  return `${minute}:${second}.${fraction.padEnd(6, '0')}`;
}

function duckdbName(flink: string): string {
  const names = { INT: 'INTEGER', STRING: 'VARCHAR', CHAR: 'VARCHAR', TIMESTAMP_LTZ: 'TIMESTAMPTZ' };
  const name = flink
    .replace(' NOT NULL', '')
    .replace(/^((?:VAR)?CHAR|TIMESTAMP\w*)\(\d+\)/, '$1')
    .replace(/(\d), /g, '$1,');
  return name
    .replace(/^ROW<(.*)>$/, 'STRUCT($1)')
    .replaceAll('`', '"')
    .replace(/^\w+$/, (it) => names[it as 'INT'] ?? it);
}

test.each(ANSWERS.filter(([sql]) => !REFUSED.has(sql)))(
  '%s has the type and the values that Flink gives',
  async (sql, [flinkType, ...values]) => {
    const { sql: query, type, changes } = translate(sql);
    expect(duckdbType(type)).toBe(duckdbName(flinkType));
    const running = db().rows<{ text: string | null; isTyped: boolean }>(
      `select value::varchar as text, typeof(value) = typeof(null::${duckdbType(type)}) as "isTyped" from (${query}) as result (value)`,
    );
    if (OVERFLOWING.includes(sql)) {
      await expect(running).rejects.toThrow(/Overflow|out of range/);
      expect(changes).toContain(OVERFLOW);
      return;
    }
    const rows = await running;
    const [actual, expected] = [rows.map(({ text }) => plain(text, type)), values.map((text) => plain(text, type))];
    const [row, change] = DIFFERENCES.get(sql) ?? [];
    if (row) {
      expect(changes).toContain(change);
      expect(actual.splice(row, 1)).not.toEqual(expected.splice(row, 1));
    }
    expect(actual).toEqual(expected);
    expect(rows[0]!.isTyped).toBe(true);
  },
);

test.each([...REFUSED])('%s is refused by name', (sql, words) => {
  expect(() => translate(sql)).toThrow(words);
});

test('Flink has judged every function of the allowlist', () => {
  const judged = ANSWERS.map(([sql]) => sql)
    .filter((sql) => !REFUSED.has(sql))
    .join('\n');
  expect(
    [...BUILTINS.keys(), ...AGGREGATES.keys()].filter((name) => !new RegExp(`\\b${name}[([]`).test(judged)),
  ).toEqual([]);
});
