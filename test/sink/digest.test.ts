import { expect, onTestFinished, test } from 'vitest';
import { Database } from '../../src/duckdb/database.js';
import { digestSql } from '../../src/sink/digest.js';
import type { Shape } from '../../src/sink/output.js';
import { temporaryFolder } from '../support/folder.js';

test.each<[string, string[]]>([
  ['VARCHAR', ["''", "'NULL'", "'a'", "'a' || chr(0)", "'a' || chr(1)", "'A'", "'a '", "'é'", "'e' || chr(769)"]],
  ['BLOB', ["''", "'\\x00'", "'\\x01'", "'\\x00\\x00'", "'\\x01\\x00'", "'\\xFF'"]],
  ['DOUBLE', ["'0'", "'-0'", "'nan'", "'inf'", "'-inf'", '5e-324']],
  ['DOUBLE[]', ['[]', '[null]', "['0']", "['-0']"]],
  ['TIMESTAMPTZ', ["'infinity'", "'-infinity'", "'1970-01-01'", "'1970-01-01 00:00:00.000001'"]],
  ['VARCHAR[]', ['[]', '[null]', "['']", "['', '']", "['a', 'b']", "['ab']"]],
  ['INTEGER[][]', ['[]', '[[]]', '[null]', '[[null]]', '[[1], []]', '[[], [1]]']],
  ['STRUCT(a INTEGER, b VARCHAR)', ['{a: null, b: null}', '{a: 0, b: null}', "{a: null, b: ''}"]],
  ['MAP(VARCHAR, INTEGER)', ['map {}', "map {'': null}", "map {'': 0}"]],
])('rows of two %s columns that differ have different digests', async (type, values) => {
  const db = await Database.open({ scratch: await temporaryFolder(), memoryBytes: 256e6 });
  onTestFinished(() => db.close());
  const all = ['null', ...values].map((value) => `select (${value})::${type} as value`).join(' union all ');
  const digest = digestSql({ columns: [{ type }, { type }] } as unknown as Shape);
  const { digests } = await db.row<{ digests: bigint }>(`
    select count(distinct ${digest}) as digests from (select a.value as c0, b.value as c1 from (${all}) a, (${all}) b)`);
  expect(Number(digests)).toBe((values.length + 1) ** 2);
});
