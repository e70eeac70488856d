import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LakejoinError } from '../../src/errors.js';
import { type Batch, Batcher, type Cursor } from '../../src/postgres/batcher.js';
import { readCatalog } from '../../src/postgres/catalog.js';
import { Connection } from '../../src/postgres/connection.js';
import { type Lsn, parseLsn } from '../../src/postgres/lsn.js';
import { PgoutputDecoder } from '../../src/postgres/pgoutput.js';
import { sourceTableOf } from '../../src/postgres/source-table.js';
import { discardBatch } from '../../src/postgres/stream.js';
import { OPERATION, UNCHANGED } from '../../src/spool/changes.js';
import { temporaryFolder } from '../support/folder.js';
import { createDatabase } from '../support/postgres.js';
import { seededRandom } from '../support/workload.js';

const SEED = 20270104;
const START: Cursor = { position: 1n as Lsn, lastCommit: undefined };
const LONG = `(select string_agg(md5(g::text), '') from generate_series(1, 100) g)`;
const TEXTS = ['null', "''", "'\\N'", "'\\U'", "e'a\\tb\\nc\\r'", "'é😀\\'", LONG];

type Rows = Map<string, (string | null)[]>;

/** What Postgres sends for random transactions, and the table after each, by where its commit ends. */
async function record() {
  const database = await createDatabase();
  const sql = await Connection.open({ url: database.url, signal: new AbortController().signal });
  await sql.run(`create table t (id int primary key, a text, b text); alter table t alter a set storage external;
                 create publication p for table t`);
  await sql.run(`select pg_create_logical_replication_slot('${database.name}', 'pgoutput')`);
  const below = seededRandom(SEED);
  const text = () => TEXTS[below(TEXTS.length)];
  const statements = [
    () => `insert into t values (${below(8)}, ${text()}, ${text()}) on conflict do nothing`,
    () => `insert into t values (${below(8)}, ${LONG}, ${text()}) on conflict (id) do update set a = excluded.a`,
    () => `update t set b = ${text()} where id = ${below(8)}`,
    () => `update t set id = (select max(id) + 1 from t) where id = ${below(8)}`,
    () => `delete from t where id = ${below(12)}`,
    () => ['truncate t', 'alter table t replica identity full', 'alter table t replica identity default'][below(3)],
  ];
  const states: { position: Lsn; rows: Rows }[] = [{ position: START.position, rows: new Map() }];
  for (let count = 0; count < 60; count++) {
    const transaction = Array.from({ length: 1 + below(5) }, () => statements[below(statements.length)]!());
    await sql.run(`begin; ${transaction.join(';')}`);
    // Other tests share the server, but this lies between the last commit's end and the start of this one.
    const { position } = await sql.row<{ position: string }>('select pg_current_wal_insert_lsn() as position');
    await sql.run('commit');
    const rows = await sql.rows<{ row: string[] }>('select array[id::text, a, b] as row from t');
    states.push({ position: parseLsn(position), rows: new Map(rows.map(({ row }) => [row[0]!, row])) });
  }
  const sent = await sql.rows<{ data: Buffer }>(`
    select data from pg_logical_slot_get_binary_changes(
      '${database.name}', null, null, 'proto_version', '1', 'publication_names', 'p')`);
  const [catalog] = await readCatalog(sql, [['t', 't']]);
  const table = await sourceTableOf(sql, catalog!, catalog!.columns, () => undefined, {});
  await sql.close();
  const folder = await temporaryFolder();
  const connect = (cursor: Cursor, start = cursor.position) => {
    const batcher = new Batcher([table], folder, cursor, start, undefined);
    const decoder = new PgoutputDecoder(batcher);
    return { batcher, receive: (message: Buffer) => decoder.decode(message, 0) };
  };
  return { messages: sent.map(({ data }) => data), states, connect };
}

const tagOf = (message: Buffer) => String.fromCharCode(message[0]!);

function unescape(value: string): string | null {
  const escapes: Record<string, string> = { t: '\t', n: '\n', r: '\r', '\\': '\\' };
  return value === '\\N' ? null : value.replace(/\\(.)/g, (_, letter) => escapes[letter]!);
}

/** Applies a batch one event at a time. */
function apply(rows: Rows, batch: Batch): void {
  for (const { file, truncatedAt } of batch.changes.values()) {
    if (truncatedAt) rows.clear();
    let deleted: (string | null)[] | undefined;
    for (const line of readFileSync(file.path, 'utf8').split('\n').slice(1, -1)) {
      const [, operation, , ...values] = line.split('\t');
      const id = values[0]!;
      if (Number(operation) === OPERATION.delete) {
        deleted = rows.get(id);
        expect(rows.delete(id)).toBe(true);
      } else {
        const earlier = Number(operation) === OPERATION.move ? deleted : rows.get(id);
        expect(rows.has(id)).toBe(Number(operation) === OPERATION.update);
        rows.set(
          id,
          values.map((value, at) => (value === UNCHANGED ? earlier![at]! : unescape(value))),
        );
      }
    }
  }
  discardBatch(batch);
}

test('wherever the stream is cut and sent again, each batch leads to the table as Postgres had it', async () => {
  const { messages, states, connect } = await record();
  expect(new Set(messages.map(tagOf))).toEqual(new Set('BCRIUDT'));

  const property = fc.property(fc.nat(), (seed) => {
    const below = seededRandom(seed);
    const rows: Rows = new Map();
    let cursor = START;
    for (let isDone = false; !isDone;) {
      // After a crash the slot is behind, and the last transaction comes again.
      const start = cursor.lastCommit && below(2) ? cursor.lastCommit.position : cursor.position;
      const { batcher, receive } = connect(cursor, start);
      const take = () => {
        const batch = batcher.take();
        apply(rows, batch);
        cursor = batch;
        const position = batch.lastCommit?.position ?? START.position;
        expect(rows).toEqual(states.findLast((state) => state.position <= position)!.rows);
      };
      batcher.onBoundary = () => void (below(5) || take());
      let isSent = false;
      let relation: Buffer | undefined;
      isDone = messages.every((message) => {
        if (tagOf(message) === 'B') isSent = message.readBigUInt64BE(1) >= start;
        if (tagOf(message) === 'R') relation = message;
        if (!isSent) return true;
        receive(message);
        if (tagOf(message) === 'B' && relation) receive(relation);
        // A keepalive in a transaction may name any position, and Postgres 18 may send a stray abort.
        if (batcher.isInTransaction && below(10) === 0) batcher.reach((1n << 60n) as Lsn);
        if (below(50) === 0) receive(Buffer.from('A\0\0\0\x01\0\0\0\x02'));
        return below(60) > 0;
      });
      if (isDone) take();
      batcher.abandon();
    }
    expect(rows).toEqual(states.at(-1)!.rows);
  });
  fc.assert(property, { seed: SEED, numRuns: 100 });
});

test('a message that is too short, too long or of an unknown kind is reported, never skipped', async () => {
  const { messages, connect } = await record();
  const { batcher, receive } = connect(START);
  const problem = /^A message in the replication stream/;
  for (const message of messages) {
    const lengths = Array.from(message.keys()).filter((length) => length < 30 || length > message.length - 10);
    for (const length of lengths) expect(() => receive(message.subarray(0, length))).toThrow(problem);
    expect(() => receive(Buffer.concat([message, Buffer.of(0)]))).toThrow(problem);
    receive(message);
  }
  for (const tag of 'SEcbPKrpM') expect(() => receive(Buffer.from(tag))).toThrow('unknown tag');
  batcher.abandon();
});

test('damaged, lost and repeated messages give an error with a remedy or well-formed spools, and nothing else', async () => {
  const { messages, connect } = await record();
  const some = messages.slice(0, 80);
  const index = fc.nat(some.length - 1);
  const damage = fc.record({ index, offset: fc.nat(40), bytes: fc.uint8Array({ minLength: 1, maxLength: 4 }) });
  const outcomes = new Set<string>();

  const property = fc.property(fc.array(damage, { maxLength: 3 }), fc.option(fc.tuple(index, index)), (edits, copy) => {
    const damaged = [...some];
    if (copy) damaged[copy[0]] = some[copy[1]]!;
    for (const { index, offset, bytes } of edits) {
      const message = (damaged[index] = Buffer.from(damaged[index]!));
      Buffer.from(bytes).copy(message, offset % message.length);
    }
    const { batcher, receive } = connect(START);
    try {
      damaged.forEach(receive);
      const batch = batcher.take();
      for (const { file } of batch.changes.values()) {
        const lines = readFileSync(file.path, 'latin1').split('\n').slice(0, -1);
        expect(lines.map((line) => line.split('\t').length)).toEqual(Array(file.rows + 1).fill(6));
      }
      discardBatch(batch);
      outcomes.add('accepted');
    } catch (error) {
      if (!(error instanceof LakejoinError)) throw error;
      outcomes.add(error.kind);
    } finally {
      batcher.abandon();
    }
  });
  fc.assert(property, { seed: SEED, numRuns: 5000 });
  expect(outcomes).toEqual(new Set(['accepted', 'fatal', 'unavailable']));
});
