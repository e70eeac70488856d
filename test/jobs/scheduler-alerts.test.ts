import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { inspect } from 'node:util';
import { SMTPServer, type SMTPServerOptions } from 'smtp-server';
import { expect, onTestFinished, test, vi } from 'vitest';
import { deliver } from '../../src/alerts/deliver.js';
import { mustUseTls } from '../../src/alerts/email.js';
import { freePort } from '../../src/demo/free-port.js';
import { temporaryFolder } from '../support/folder.js';
import { BY_DAY, daysAgo, JobsRig, startHook } from './scheduler-rig.js';

const SECRET = 'Zq7/secret';
const LOGIN = `me:${encodeURIComponent(SECRET)}`;
const JOB = { name: 'totals', doc: 'Größe <!channel> & more\r\nBcc: other@example.com' };
const DAY = { start: Date.parse('2026-05-28'), end: Date.parse('2026-05-29') };
const ALERT = { kind: 'failed', count: 1, first: DAY, last: DAY, summary: 'It broke.', remedy: 'Mend it.' } as const;
const MAIL = { from: 'Lake <lake@example.com>', to: ['a@example.com', 'b@example.com'] };

const post = (url: string) =>
  deliver({ name: 'shop', alerts: { webhook: () => url } }, JOB, { id: '1', channel: 'webhook', alert: ALERT });
const mail = (url: string) =>
  deliver({ name: 'shop', alerts: { email: { ...MAIL, smtp: () => url } } }, JOB, {
    id: '1',
    channel: 'email',
    alert: ALERT,
  });

async function expectFailure(delivery: Promise<void>, words: string): Promise<void> {
  const error = await delivery.then(() => 'It was delivered.', inspect);
  expect(error).toContain(words);
  expect(error).not.toContain('Zq7');
}

async function startSmtp(options: SMTPServerOptions) {
  const received: { to: string[]; isSecure: boolean; text: string }[] = [];
  const server = new SMTPServer({
    disableReverseLookup: true,
    closeTimeout: 1,
    onAuth: ({ username, password }, _, done) =>
      password === SECRET ? done(null, { user: username }) : done(new Error(`Not ${password}`)),
    onData: async (stream, { envelope, secure }, done) => {
      received.push({ to: envelope.rcptTo.map(({ address }) => address), isSecure: secure, text: await text(stream) });
      done();
    },
    ...options,
  }).on('error', () => undefined);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close());
  return { received, address: `127.0.0.1:${(server.server.address() as AddressInfo).port}` };
}

async function makeCertificate() {
  const cwd = await temporaryFolder();
  const args = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key -out cert -subj /CN=mail';
  execFileSync('openssl', [...args.split(' '), '-addext', 'subjectAltName=IP:127.0.0.1'], { cwd, stdio: 'ignore' });
  return {
    file: join(cwd, 'cert'),
    tls: { key: readFileSync(join(cwd, 'key')), cert: readFileSync(join(cwd, 'cert')) },
  };
}

test("a webhook gets JSON whose text is only text to Slack, and no failure tells the hook's URL", async () => {
  const hook = await startHook([302, 429]);
  const url = `http://${LOGIN}@${hook.address}/Zq7?key=Zq7`;
  await expectFailure(post(url), 'status 302');
  await expectFailure(post(url), 'status 429');
  await expectFailure(post(`http://${LOGIN}@127.0.0.1:${await freePort()}/Zq7`), 'ECONNREFUSED');
  await post(url);
  expect(hook.received).toMatchObject([
    {
      url: '/Zq7?key=Zq7',
      headers: { authorization: `Basic ${btoa(`me:${SECRET}`)}`, 'idempotency-key': 'shop.1' },
      body: { job: 'totals', doc: JOB.doc, kind: 'failed', from: '2026-05-28T00:00:00.000Z' },
    },
  ]);
  expect(hook.received[0]!.body.text).toMatch(
    /^lakejoin shop: totals failed for 2026-05-28\n.*&lt;!channel&gt; &amp;/s,
  );
});

test('mail keeps text out of its headers, and its password from errors, untrusted servers and open lines', async () => {
  const plain = await startSmtp({ disabledCommands: ['STARTTLS'], allowInsecureAuth: true });
  await mail(`smtp://${LOGIN}@${plain.address}`);
  const [headers] = plain.received[0]!.text.split('\r\n\r\n');
  expect(plain.received[0]!.to).toEqual(MAIL.to);
  expect(headers).toContain('Subject: lakejoin shop: totals failed for 2026-05-28');
  expect(headers).not.toContain('other@');
  await expectFailure(mail(`smtp://me:Zq7wrong@${plain.address}`), 'refused the login');
  await expectFailure(mail(`smtp://${LOGIN}@${plain.address}?requireTLS=true`), 'did not start TLS');
  const untrusted = await startSmtp((await makeCertificate()).tls);
  await expectFailure(mail(`smtp://${LOGIN}@${untrusted.address}`), 'not trusted');
  const urls = ['smtp://me:x@mail.example', 'smtp://mail.example', 'smtp://me:x@mail.example?requireTLS=false'];
  expect(urls.map(mustUseTls)).toEqual([true, false, false]);
});

test('a missed SLA is mailed once over TLS with a login, though `run --once` is repeated', async () => {
  const { file, tls } = await makeCertificate();
  const [starting, wrapped] = [await startSmtp(tls), await startSmtp({ ...tls, secure: true })];
  vi.stubEnv('NODE_EXTRA_CA_CERTS', file);
  onTestFinished(() => void vi.unstubAllEnvs());
  const job = {
    ...BY_DAY,
    start: daysAgo(30),
    sla: '1s',
    wait_for: 'visits',
    query: 'select count(*) as n from visits',
  };
  const rig = await JobsRig.create({
    jobs: { a: job },
    alerts: { email: { ...MAIL, smtp: `smtp://${LOGIN}@${starting.address}` } },
  });
  expect(await rig.attempt('run', '--once')).toMatchObject({ code: 0, stderr: expect.not.stringContaining('Zq7') });
  await rig.configure({
    jobs: { a: job, b: job },
    alerts: { email: { ...MAIL, smtp: `smtps://${LOGIN}@${wrapped.address}` } },
  });
  await rig.attempt('run', '--once');
  expect([starting.received, wrapped.received]).toMatchObject(
    ['a', 'b'].map((name) => [
      { isSecure: true, text: expect.stringContaining(`${name} missed its SLA for 30 intervals`) },
    ]),
  );
});
