import { once } from 'node:events';
import { cp, readFile, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { parse, parseNumberAndBigInt } from 'lossless-json';
import { expect, onTestFinished, test } from 'vitest';
import { bodyOf, isHidden, serve } from '../../examples/wiki-enrichment/api.mjs';
import { Cli } from '../../src/demo/cli.js';
import { execute } from '../../src/demo/programs.js';
import { temporaryFolder } from '../support/folder.js';
import { brokers, newName, openJudge } from '../support/kafka.js';

const EXAMPLE = new URL('../../examples/wiki-enrichment', import.meta.url);

/** A missing field and a null are the same. */
function read(json: string): any {
  return parse(json, (_, value) => value ?? undefined, parseNumberAndBigInt);
}

test.each(['JavaScript', 'Python'])('the example does what its README says, in %s', async (language) => {
  const [folder, judge, name] = [await temporaryFolder(), await openJudge(), newName()];
  await cp(EXAMPLE, folder, { recursive: true });
  const file = join(folder, 'lakejoin.yaml');
  const config = (await readFile(file, 'utf8')).replace(/\bwiki\b/g, name);
  await writeFile(file, language === 'Python' ? config.replace(/module: .*\s+# /, '') : config);
  const compose = await readFile(join(folder, 'docker-compose.yml'), 'utf8');
  const [input, output, dead] = compose.match(/(?<=wiki)\.page\w+(\.dead)?/g)!.map((suffix) => name + suffix);
  for (const topic of [input, output, dead]) await judge.createTopic(4, {}, { topic });

  const clients = new Set<string>();
  const api = createServer(serve).on('request', ({ headers }) => clients.add(headers['user-agent']!));
  await once(api.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void api.close());
  const { stdout } = await execute(process.execPath, ['events.mjs', '1000'], { cwd: folder, maxBuffer: Infinity });
  const lines = stdout.trimEnd().split('\n');
  await judge.produce(
    input!,
    lines.map((line) => line.split('\t')).map(([key, value]) => ({ key, value: value! })),
  );
  const cli = new Cli(folder, {
    PATH: process.env.PATH,
    KAFKA_BROKERS: brokers().join(),
    WIKI_API: `http://127.0.0.1:${(api.address() as AddressInfo).port}`,
  });

  expect(await cli.run('check')).toContain('with_bodies');
  await cli.run('run', '--once');

  const sent = (await judge.read(input!)).map((it) => ({ ...it, event: read(it.value!) }));
  const real = sent.filter(({ event }) => event.meta.domain !== 'canary');
  const hidden = real.filter(({ event }) => isHidden(event.revision.rev_id));
  const expected = real
    .filter((it) => !hidden.includes(it))
    .map(({ partition, key, event }) => {
      for (const [slot, fields] of Object.entries<any>(event.revision.content_slots)) {
        fields.content_body = bodyOf(event.meta.domain, event.revision.rev_id, slot);
      }
      return { partition, key, event };
    });
  const written = (await judge.read(output!)).map(({ partition, key, value }) => ({
    partition,
    key,
    event: read(value!),
  }));
  expect(written).toHaveLength(979);
  for (const [index, message] of written.entries()) expect(message).toEqual(expected[index]);
  const letters = await judge.read(dead!);
  expect(letters).toMatchObject(hidden.map(({ key, value }) => ({ key, value })));
  expect(letters[0]!.headers.join()).toMatch(/with_bodies.*404/);
  expect([...clients]).toEqual([expect.stringMatching(language === 'Python' ? /Python/ : /node/)]);
});
