/**
 * Asks Flink 1.20.3 for the type and the values of expressions over rows.jsonl, and adds them to answers.jsonl.
 *
 *     npx tsx test/flink/judge/record.ts "i / j" "UPPER(s)"
 *
 * Without arguments, it asks again for all that are there.
 */
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { jobSettings, JVM_OPTIONS } from '../../../bench/peers/flink-sql.js';
import { installFlink } from '../../../bench/peers/install.js';
import { execute } from '../../../src/demo/programs.js';
import { COLUMNS } from './table.js';

const here = (name: string): string => fileURLToPath(new URL(name, import.meta.url));
const lines = (await readFile(here('answers.jsonl'), 'utf8')).split('\n').filter(Boolean);
const answers = new Map(lines.map((line) => JSON.parse(line) as [string, unknown]));
const asked = process.argv.length > 2 ? process.argv.slice(2) : [...answers.keys()];

const { javaBin, classPath } = await installFlink('flink-to-nowhere');
const folder = await mkdtemp(join(tmpdir(), 'lakejoin-flink-'));
try {
  const [input, output] = [join(folder, 'expressions'), join(folder, 'answers')];
  await writeFile(input, asked.join('\n'));
  await execute(join(javaBin, 'javac'), ['-proc:none', '-cp', classPath[0]!, '-d', folder, here('Evaluate.java')]);
  await execute(join(javaBin, 'java'), [
    ...[...JVM_OPTIONS, '-XX:TieredStopAtLevel=1', '-Dfile.encoding=UTF-8', `-Djava.io.tmpdir=${folder}`],
    ...['-cp', [folder, classPath[0]].join(delimiter), 'Evaluate'],
    `create table t (${COLUMNS}) with ('connector' = 'filesystem', 'format' = 'json', 'path' = '${here('rows.jsonl')}')`,
    ...[input, output, ...Object.entries(jobSettings(folder, undefined)).map((pair) => pair.join('='))],
  ]);
  for (const entry of Object.entries(JSON.parse(await readFile(output, 'utf8')) as object)) answers.set(...entry);
  await writeFile(here('answers.jsonl'), [...answers].map((entry) => `${JSON.stringify(entry)}\n`).join(''));
} finally {
  await rm(folder, { recursive: true });
}
