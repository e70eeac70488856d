import { expect, test } from 'vitest';
import { messageOf } from '../../src/errors.js';
import { withEmbedded } from '../support/embedded.js';
import { expectSameRows } from '../support/pipeline.js';
import { createDatabase } from '../support/postgres.js';

const TEXTS = ['plain', 'bounded', 'short', 'long', 'caseless'];
const NUMBERS = ['whole', 'cents', 'mills', 'free', 'single', 'wide'];
const SCHEMA = `
  create extension citext;
  create collation blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
  create type pair as (a numeric, b text);
  create table t (
    id int primary key, plain text, bounded varchar(9), short char(3), long char(5), caseless citext,
    whole bigint, cents numeric(12,2), mills numeric(20,3), free numeric, single real, wide float8,
    blind text collate blind, document jsonb, pair pair, tags citext[], vast numeric(38,0))`;
const insert = (id: number, text: string, number: string) =>
  `insert into t values (${[id, ...TEXTS.map(() => text), ...NUMBERS.map(() => number)].join(', ')});`;
const FIRST_ROWS = insert(1, "'a'", '1.0') + insert(2, "'a '", '1.000') + insert(3, "'A'", '0.1');
const LATER_ROWS = insert(4, "''", '16777217') + insert(5, 'null', 'null') + insert(6, "'A '", '16777216');

const pairs = (names: string[]) => names.flatMap((left) => names.map((right) => `a.${left} = b.${right}`));
const CONDITIONS = [
  ...pairs(TEXTS),
  ...pairs(NUMBERS),
  ...["a.short = 'a '", "a.caseless = 'A'", "a.long in ('a', 'b')", "a.caseless not in ('A')", 'a.short < b.long'],
  ...["a.short between 'a' and 'a'", 'a.short is distinct from b.long', 'a.short::text = b.plain'],
  ...['lower(a.long) = b.plain', "a.short || 'x' = b.plain || 'x'", "coalesce(a.short, 'a') = b.short"],
  ...["coalesce(a.caseless, 'a') = b.caseless", 'case when a.id > 1 then a.long end = b.short'],
  ...['a.short = (select max(long) from t)', 'a.short in (select short from t where id = 1)'],
];
const JOINS = [
  ...[
    'a.short = b.long',
    'a.short = b.bounded',
    'a.caseless = b.caseless',
    'a.cents = b.free',
    'a.single = b.whole',
  ].map((condition) => `join t b on ${condition}`),
  'join t b using (short)',
  'join (select id, max(long) as long from t group by id) b on b.long = a.short',
];

test('comparisons and joins agree with Postgres on padding, case, scale and precision', async () => {
  const database = await createDatabase();
  await database.query(`${SCHEMA}; ${FIRST_ROWS}`);
  const verdicts = CONDITIONS.map((condition, at) => `${condition} as c${at}`).join(', ');
  const queries = [
    `select a.id as x, b.id as y, ${verdicts} from t a, t b`,
    `with recursive r (x, y, code) as (
       select id, id, short from t union select x, t.id, code from r join t on t.long = r.code) select x, y from r`,
    ...JOINS.map((join) => `select a.id as x, b.id as y from t a ${join}`),
  ];
  const tables = Object.fromEntries(queries.map((query, at) => [`q${at}`, { query, key: ['x', 'y'] }]));
  // A row for each verdict, so that a failure names its condition.
  const spread = (rows: any[]) =>
    rows.flatMap(({ x, y, ...rest }) => [
      { x, y },
      ...Object.values(rest).map((is, at) => ({ x, y, [CONDITIONS[at]!]: is })),
    ]);
  await withEmbedded(database, { tables }, async ({ sync, read }) => {
    for (const change of [
      LATER_ROWS,
      "update t set long = 'A', bounded = 'a ', caseless = 'b', free = 0.10 where id = 1",
    ]) {
      await database.query(change).then(sync);
      for (const [at, query] of queries.entries()) {
        expectSameRows(spread(await read(`q${at}`)), spread(await database.query(query)));
      }
    }
  });
});

test('a comparison that cannot be made to agree is refused, with the column named', async () => {
  const database = await createDatabase();
  await database.query(SCHEMA);
  for (const [rest, reason] of [
    ['join t b using (caseless)', 'matches the column caseless by USING'],
    ['where short in (select long from t)', 'matches the column short'],
    ['join t b on (a.id, a.caseless) = (b.id, b.caseless)', 'matches the column caseless'],
    ['where (id, short) in (select id, plain from t)', 'matches the column short'],
    ['where vast in (select cents from t)', 'matches the columns vast and cents by IN'],
    ['join t b on a.blind = b.plain', 'compares the column blind, whose collation'],
    ['join t b on a.document = b.document', 'compares the column document, whose type'],
    ['join t b using (pair)', 'compares the column pair'],
    ['join t b on a.tags = b.tags', 'compares the column tags'],
    ['qualify count(*) over (partition by caseless) = 1', 'Its window is by the column caseless'],
    ['where whole in (select count(*) from t group by caseless)', 'Its GROUP BY is by the column caseless'],
  ]) {
    const tables = { refused: { query: `select a.id from t a ${rest}`, key: 'id' } };
    expect(await withEmbedded(database, { tables }, async () => `Accepted: ${rest}`).catch(messageOf)).toContain(
      reason,
    );
  }
});
