import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { seededRandom } from '../support/workload.js';
import { cdc, hudi, importer, kafka, PASSWORD } from './jobs.js';

const { draft, refusals } = importer();

const SOURCE =
  "id INT, s STRING, ts TIMESTAMP(3), tz TIMESTAMP_LTZ(3), t TIME, op TIMESTAMP_LTZ(3) METADATA FROM 'op_ts' VIRTUAL, pt AS PROCTIME()";
const SINK = 'id INT PRIMARY KEY NOT ENFORCED, s STRING';
const COPY = 'INSERT INTO sink SELECT id, s FROM a;';
const select = (sql: string) => `${cdc('a', SOURCE)}${hudi('sink', SINK)}INSERT INTO sink ${sql};`;
const value = (sql: string) => select(`SELECT id, ${sql} FROM a`);
const fromPostgres = (options: Record<string, string | undefined>) =>
  cdc('a', SOURCE, options) + hudi('sink', SINK) + COPY;
const intoHudi = (options: Record<string, string>, columns = SINK) =>
  cdc('a', SOURCE) + hudi('sink', columns, options) + COPY;
const stream = (sql: string, options = {}, sinkOptions = {}) =>
  kafka('a', 'id INT, s STRING', options) + kafka('sink', 'id INT, s STRING', sinkOptions) + sql;

test.each<[words: string, line: number, job: string]>([
  ['TUMBLE', 3, select("SELECT id, s FROM TABLE(TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '1' HOUR))")],
  ['SESSION', 3, select("SELECT id, MAX(s) FROM a GROUP BY id, SESSION(ts, INTERVAL '1' HOUR)")],
  ['OVER', 3, value('LAG(s) OVER (ORDER BY ts)')],
  [
    'temporal or lookup join',
    3,
    select('SELECT a.id, b.s FROM a JOIN a FOR SYSTEM_TIME AS OF a.pt AS b ON a.id = b.id'),
  ],
  [
    'MATCH_RECOGNIZE',
    3,
    select('SELECT * FROM a MATCH_RECOGNIZE (ORDER BY ts MEASURES A.id AS id PATTERN (A) DEFINE A AS true)'),
  ],
  ['LIMIT', 3, select('SELECT id, s FROM a LIMIT 3')],
  ['LATERAL TABLE', 3, select('SELECT id, w FROM a, LATERAL TABLE(words(s)) AS t (w)')],
  ['VALUES', 3, select("VALUES (1, 'a')")],
  ['OPTIONS', 3, select("SELECT id, s FROM a /*+ OPTIONS('table-name' = 'b') */")],
  ['PROCTIME', 1, select('SELECT id, s FROM a WHERE pt > tz')],
  ['CURRENT_DATE', 3, select('SELECT id, s FROM a WHERE CAST(ts AS DATE) = CURRENT_DATE')],
  ['op_ts', 1, select('SELECT id, s FROM a WHERE op > tz')],
  ['op_ts', 1, select('SELECT CAST(op AS INT), s FROM a')],
  ['op_ts in a DISTINCT', 3, select('SELECT CAST(COUNT(*) AS INT), s FROM (SELECT DISTINCT s, op FROM a) GROUP BY s')],
  ['op_ts', 1, select('SELECT id, s FROM a WHERE EXISTS (SELECT MAX(op) FROM a)')],
  ['NOW', 3, value('CAST(NOW() AS STRING)')],
  ['type TIME', 1, value('CAST(t AS STRING)')],
  ['function UUID', 3, value('UUID()')],
  ['regular expression', 3, value("REGEXP_EXTRACT(s, '(?<=a)b')")],
  ['regular expression', 3, value("REGEXP_EXTRACT(s, '\\bx')")],
  ['letter E of this date format', 3, value("DATE_FORMAT(ts, 'EEE')")],
  ['cast of ARRAY to STRING', 3, value('CAST(ARRAY[1] AS STRING)')],
  ['comparison of STRING with INTEGER', 3, select('SELECT id, s FROM a WHERE s = 1')],
  ['local-time-zone', 4, `SET 'table.local-time-zone' = 'Asia/Tokyo';\n${value('CAST(tz AS STRING)')}`],
  ['legacy-cast-behaviour', 1, `SET 'table.exec.legacy-cast-behaviour' = 'ENABLED';\n${value('s')}`],
  ['not a duration', 1, `SET execution.checkpointing.interval = soon;\n${value('s')}`],
  ['no column nope', 3, value('nope')],
  ['no column ID', 3, value('ID')],
  ['in two tables', 3, select('SELECT id, a.s FROM a, a AS b')],
  ['has 1 columns, and sink takes 2', 3, select('SELECT id FROM a')],
  ['b is not declared', 3, select('SELECT id, s FROM b')],
  ['cannot run the translation', 3, select('SELECT id, MAX(s) FROM a')],
  ['refers to itself', 1, `CREATE VIEW v AS SELECT * FROM v;\n${select('SELECT id, s FROM v')}`],
  ['declared twice', 2, cdc('a', SOURCE) + value('s')],
  ['ALTER', 3, `${value('s')} ALTER TABLE a RENAME TO b`],
  ['INSERT OVERWRITE', 3, value('s').replace('INTO', 'OVERWRITE')],
  ['CREATE TABLE AS', 3, `${value('s')} CREATE TABLE c WITH ('connector' = 'hudi') AS SELECT * FROM a`],
  ['no INSERT INTO', 1, cdc('a', SOURCE)],
  ['f cannot be called over Postgres', 4, `CREATE FUNCTION f AS 'F';\n${value('f(s)')}`],
  ['Reading the Hudi table', 3, select('SELECT * FROM sink')],
  ['is mysql-cdc', 1, fromPostgres({ connector: 'mysql-cdc' })],
  ['table-name of a is a pattern', 1, fromPostgres({ 'table-name': 'a_.*' })],
  ['hostname of a is missing', 1, fromPostgres({ hostname: undefined })],
  ['debezium.skipped.operations', 1, fromPostgres({ 'debezium.skipped.operations': 'd' })],
  [
    'another Postgres database',
    1,
    cdc('b', 'id INT', { 'database-name': 'other' }) + select('SELECT id, s FROM a JOIN b USING (id)'),
  ],
  ['is print', 2, intoHudi({ connector: 'print' })],
  ['is bulk_insert', 2, intoHudi({ 'write.operation': 'bulk_insert' })],
  ['payload.class', 2, intoHudi({ 'payload.class': 'org.apache.hudi.common.model.PartialUpdateAvroPayload' })],
  ['no PRIMARY KEY', 2, intoHudi({}, 'id INT, s STRING')],
  ['Only a topic can be written to a topic', 3, cdc('a', SOURCE) + kafka('sink', 'id INT, s STRING') + COPY],
  ['is avro', 1, stream(COPY, { format: 'avro' })],
  ['is upsert-kafka', 2, stream(COPY, {}, { connector: 'upsert-kafka' })],
  ['is timestamp', 1, stream(COPY, { 'scan.startup.mode': 'timestamp' })],
  ['several topics', 1, stream(COPY, { topic: 'a;b' })],
  [
    'is OAUTHBEARER',
    1,
    stream(COPY, { 'properties.security.protocol': 'SASL_SSL', 'properties.sasl.mechanism': 'OAUTHBEARER' }),
  ],
  ['another Kafka cluster', 2, stream(COPY, { 'properties.bootstrap.servers': '127.0.0.1:9093' })],
  ['key.fields of sink is not the key that was read', 2, stream(COPY, {}, { 'key.format': 'raw', 'key.fields': 's' })],
  ['DISTINCT over a topic', 3, stream('INSERT INTO sink SELECT DISTINCT id, s FROM a')],
  ['cannot also read b', 4, cdc('b', 'id INT') + stream('INSERT INTO sink SELECT id, s FROM a JOIN b USING (id)')],
  ['result of f cannot be inferred', 3, stream("CREATE FUNCTION f AS 'F'; INSERT INTO sink SELECT f(s) + 1, s FROM a")],
  ['cannot be read', 3, value('"s"')],
  ['cannot be read', 3, value("s 'AB'")],
  ['nested more than 32', 3, value(`${'('.repeat(5000)}s${')'.repeat(5000)}`)],
  ['more than 20,000', 3, value('s || '.repeat(20_000))],
  ['more than 200 SELECTs', 3, value(`s${' FROM a UNION SELECT id, s'.repeat(1000)}`)],
  ['nested more than 32', 3, value(`${'NOT '.repeat(9000)}true`)],
  ['too complex', 3, value(`${'id + '.repeat(5000)}1`)],
  ['too long', 3, value(`${'CAST(CAST('.repeat(8)}id${' AS DOUBLE) AS STRING)'.repeat(8)}`)],
])('%s is refused, with its line', async (words, line, job) => {
  const lines = await refusals(job);
  expect(
    lines.filter((it) => it.startsWith(`job.sql:${line}: `) && it.includes(words)),
    lines.join('\n'),
  ).toHaveLength(1);
});

test('one report has all that is wrong, in the order of the file', async () => {
  const job = `${cdc('a', SOURCE)}${cdc('b', 'id INT', { connector: 'jdbc' })}${hudi('sink', SINK)}
    INSERT INTO sink SELECT id, s FROM a JOIN b FOR SYSTEM_TIME AS OF pt USING (id);
    INSERT INTO sink SELECT HASH_CODE(s),
      INITCAP(s) FROM a
    WHERE RAND() > 0;
    CREATE TABLE (;`;
  expect(await refusals(job)).toEqual(
    [/:2: .*jdbc/, /:5: FOR SYSTEM_TIME/, /:6: .*HASH_CODE/, /:7: .*INITCAP/, /:8: .*RAND/, /:9: .*cannot be read/].map(
      (it) => expect.stringMatching(it),
    ),
  );
});

test.each([
  `'password' = '${PASSWORD}`,
  `'password' = ${PASSWORD}`,
  `'password' '${PASSWORD}'`,
  `'password', '${PASSWORD}'`,
  `'password' = 'it's ${PASSWORD}'s'`,
  `'password' = "${PASSWORD}"`,
  `'password = '${PASSWORD}'`,
  `'password' = 'a'; ${PASSWORD} '`,
])('a syntax error does not quote the password in %s', async (option) => {
  const lines = await refusals(value('s').replace(`'password' = '${PASSWORD}'`, option));
  expect(lines).not.toEqual([]);
  expect(lines.join()).not.toContain('hunter');
});

test('a mutated job gives a config that loads and queries that bind, or an error with a line', async () => {
  const seeds = ['every-feature.sql', 'untuned.sql'].map((name) =>
    readFileSync(new URL(`jobs/${name}`, import.meta.url), 'utf8'),
  );
  const below = seededRandom(Number(process.env.FUZZ_SEED ?? 1));
  const outcomes = { imported: 0, refused: 0 };
  for (let round = 0; round < Number(process.env.FUZZ_CASES ?? 60); round++) {
    const pieces = seeds[round % seeds.length]!.match(/'[^'\n]*'\s*|\w+\s*|\W\s*/g)!;
    // Any value can be moved to where it is no secret, such as to a table's name.
    const donors = [
      ...pieces.filter((it) => !it.includes(PASSWORD)),
      ...["'", '`', '${X}', '\\', '/*', '--', '😀', '\0', '__proto__ ', 'NULL '],
    ];
    for (let count = 1 + below(2); count > 0; count--) {
      pieces.splice(below(pieces.length), below(3), ...(below(3) ? [donors[below(donors.length)]!] : []));
    }
    const job = pieces.join('');
    const said = await draft(job).then(
      ({ files, report }) => (outcomes.imported++, JSON.stringify([[...files], report])),
      (error) => {
        outcomes.refused++;
        expect(error, `${error.stack}\n${job}`).toMatchObject({
          kind: 'config',
          message: expect.stringMatching(/job\.sql:\d+: /),
        });
        return error.message;
      },
    );
    expect(said, job).not.toContain(PASSWORD);
  }
  expect(Math.min(outcomes.imported, outcomes.refused)).toBeGreaterThan(2);
});
