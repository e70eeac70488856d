import { chmod, chown, copyFile, mkdir, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { freePort } from '../../src/demo/free-port.js';
import type { PrivatePostgres } from '../../src/demo/private-postgres.js';
import { execute } from '../../src/demo/programs.js';
import { LakejoinError } from '../../src/errors.js';
import { Connection } from '../../src/postgres/connection.js';
import { temporaryFolder } from '../support/folder.js';
import { TestPipeline } from '../support/pipeline.js';
import { createDatabase, openDatabase, startPostgres } from '../support/postgres.js';

type Env = Record<string, string>;

const PASSWORD = 'p:a\\s+s@w%rd';
const MODES = ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'];
const HBA = `
local all all trust
hostssl all tls 127.0.0.1/32 scram-sha-256
hostnossl all plain 127.0.0.1/32 scram-sha-256
hostssl all certified 127.0.0.1/32 cert
host all trusted 127.0.0.1/32 trust
host all clear 127.0.0.1/32 password
host all either,postgres 127.0.0.1/32 scram-sha-256
`;
const SESSION = `
  select concat_ws(' ', user, current_database(), case when ssl then 'tls' else 'plain' end, client_dn,
                   current_setting('search_path'), nullif(nullif(current_setting('application_name'), 'psql'), 'lakejoin')) as session
  from pg_stat_ssl where pid = pg_backend_pid()`;

/** A server whose certificate is for db.test, with a role for each kind of rule, and psql as the judge. */
class Bench {
  readonly outcomes = new Set<string>();

  private constructor(
    readonly server: PrivatePostgres,
    readonly folder: string,
  ) {}

  static async create(): Promise<Bench> {
    const bench = new Bench(await startPostgres(), await temporaryFolder());
    for (const name of ['authority', 'stranger']) await bench.issue(name, name);
    await bench.issue('client', 'certified', 'authority');
    const roles = ['tls', 'plain', 'certified', 'trusted', 'clear', 'either'];
    const create = roles.map((role) => `create role ${role} login password '${PASSWORD}'`);
    await openDatabase(bench.server.url()).query(create.join(';'));
    await writeFile(join(bench.server.dataFolder, 'pg_hba.conf'), HBA);
    await bench.serve('db.test', 'DNS:db.test,DNS:*.pool.test');
    return bench;
  }

  file(name: string): string {
    return join(this.folder, name);
  }

  async issue(name: string, commonName: string, issuer?: string, alternatives?: string): Promise<void> {
    const args = `req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=${commonName} -keyout ${name}.key -out ${name}.crt`;
    const signing = issuer ? ` -CA ${issuer}.crt -CAkey ${issuer}.key -addext basicConstraints=CA:FALSE` : '';
    await this.openssl(`${args}${signing}${alternatives ? ` -addext subjectAltName=${alternatives}` : ''}`);
  }

  openssl(args: string): Promise<unknown> {
    return execute('openssl', args.split(' '), { cwd: this.folder });
  }

  /** Restarts the server with a new certificate. */
  async serve(commonName: string, alternatives?: string): Promise<void> {
    await this.issue('server', commonName, 'authority', alternatives);
    const { uid, gid } = await stat(this.server.dataFolder);
    for (const name of ['server.crt', 'server.key', 'authority.crt']) {
      await copyFile(this.file(name), join(this.server.dataFolder, name));
      await chown(join(this.server.dataFolder, name), uid, gid);
    }
    await this.restart({ ssl: 'on', ssl_ca_file: 'authority.crt' });
  }

  async restart(settings: Env): Promise<void> {
    await this.server.configure(settings);
    await this.server.stop();
    await this.server.start();
  }

  url(user: string, query = '', host = 'db.test'): string {
    return `postgres://${user}:${encodeURIComponent(PASSWORD)}@${host}:${this.server.port}/postgres?hostaddr=127.0.0.1${query && `&${query}`}`;
  }

  /** The session that lakejoin gets, or its error. */
  async ours(url: string, env: Env = {}): Promise<string | LakejoinError> {
    try {
      const sql = await Connection.open({
        url,
        env: { HOME: this.folder, ...env },
        signal: new AbortController().signal,
      });
      return (await sql.row<{ session: string }>(SESSION).finally(() => sql.close())).session;
    } catch (error) {
      if (!(error instanceof LakejoinError)) throw error;
      expect(`${error.message} ${error.remedy}`).not.toMatch(/w%(25)?rd/);
      return error;
    }
  }

  async refusal(url: string, env?: Env): Promise<string> {
    const error = (await this.ours(url, env)) as LakejoinError;
    return `${error.message} ${error.remedy}`;
  }

  /** lakejoin gets the same session as psql, or both are refused. Gives which. */
  async agree(url: string, env: Env = {}): Promise<string> {
    const options = { env: { HOME: this.folder, ...env } };
    const theirs = execute(join(this.server.bin, 'psql'), ['-XAtw', '-c', SESSION, url], options).then(
      ({ stdout }) => stdout.trim(),
      () => 'refused',
    );
    const ours = await this.ours(url, env);
    const detail = `${url} ${JSON.stringify(env)} ${ours}`;
    expect.soft(typeof ours === 'string' ? ours : 'refused', detail).toBe(await theirs);
    this.outcomes.add(await theirs);
    return theirs;
  }
}

test('each sslmode does what it does in psql, whatever the server allows and whichever root is trusted', async () => {
  const bench = await Bench.create();
  const roots = ['', `&sslrootcert=${bench.file('authority.crt')}`, `&sslrootcert=${bench.file('stranger.crt')}`];
  const tryModes = async (users: string[]) => {
    for (const user of users) {
      await bench.agree(bench.url(user));
      for (const mode of MODES)
        await Promise.all(roots.map((root) => bench.agree(bench.url(user, `sslmode=${mode}${root}`))));
    }
  };
  await tryModes(['tls', 'plain', 'trusted']);
  expect([...bench.outcomes].map((it) => it.split(' ', 3).join(' ')).sort()).toEqual([
    'plain postgres plain',
    'refused',
    'tls postgres tls',
    'trusted postgres plain',
    'trusted postgres tls',
  ]);
  expect(await bench.refusal(bench.url('tls').replace('p%3A', 'x'))).toContain('password authentication failed');
  expect(await bench.refusal(bench.url('tls', 'sslmode=verify-ca'))).toMatch(
    /root\.crt, which does not exist.*sslrootcert/,
  );
  expect(await bench.refusal(bench.url('tls', `sslmode=require${roots[2]}`))).toContain(
    'sslrootcert holds the authority',
  );

  const names = async (...hosts: string[]) => {
    const verify = (host: string) => bench.agree(bench.url('trusted', `sslmode=verify-full${roots[1]}`, host));
    const outcomes = await Promise.all(hosts.map(verify));
    return hosts.filter((_, at) => outcomes[at] !== 'refused');
  };
  const hosts = ['db.test', 'DB.test', 'a.pool.test', 'a.b.pool.test', 'pool.test', 'other.test', '127.0.0.1'];
  expect(await names(...hosts)).toEqual(['db.test', 'DB.test', 'a.pool.test']);
  await bench.agree(bench.url('trusted', `sslmode=verify-ca${roots[1]}`, 'other.test'));
  const system = bench.url('trusted', 'sslrootcert=system');
  expect(await bench.ours(system, { SSL_CERT_FILE: bench.file('authority.crt') })).toContain('tls');
  expect(await bench.ours(system)).toBeInstanceOf(LakejoinError);

  await writeFile(bench.file('index'), '');
  await writeFile(bench.file('ca.cnf'), '[ca]\ndefault_ca=own\n[own]\ndatabase=index\ndefault_md=sha256\n');
  const ca = 'ca -config ca.cnf -keyfile authority.key -cert authority.crt';
  const listed = bench.url('trusted', `sslmode=verify-ca${roots[1]}&sslcrl=${bench.file('list')}`);
  await bench.openssl(`${ca} -gencrl -crldays 1 -out list`);
  expect(await bench.agree(listed)).toContain('tls');
  await bench.openssl(`${ca} -revoke server.crt`);
  await bench.openssl(`${ca} -gencrl -crldays 1 -out list`);
  expect(await bench.agree(listed)).toBe('refused');

  await bench.serve('127.0.0.1');
  expect(await names('db.test', '127.0.0.1')).toEqual(['127.0.0.1']);
  await bench.restart({ ssl: 'off' });
  await tryModes(['trusted']);
});

test('certificates, passwords, services and variables are found where psql finds them, and carry a pipeline', async () => {
  const bench = await Bench.create();
  const { port, folder: socket } = bench.server;
  const [cert, key, root] = [bench.file('client.crt'), bench.file('client.key'), bench.file('authority.crt')];
  const accepted = async (url: string, env?: Env) => expect(await bench.agree(url, env), url).not.toBe('refused');
  const refused = async (url: string, env?: Env) => expect(await bench.agree(url, env), url).toBe('refused');

  await refused(bench.url('certified'));
  await accepted(bench.url('certified', `sslcert=${cert}&sslkey=${key}`));
  await accepted(bench.url('certified'), { PGSSLCERT: cert, PGSSLKEY: key });
  await refused(bench.url('certified', `sslcert=${cert}`));
  await bench.openssl('pkey -in client.key -aes128 -passout pass:sesame -out locked.key');
  await accepted(bench.url('certified', `sslcert=${cert}&sslkey=${bench.file('locked.key')}&sslpassword=sesame`));
  await refused(bench.url('certified', `sslcert=${cert}&sslkey=${bench.file('locked.key')}&sslpassword=barley`));
  const home = { HOME: bench.file('home') };
  await mkdir(bench.file('home/.postgresql'), { recursive: true });
  for (const [name, from] of Object.entries({ 'postgresql.crt': cert, 'postgresql.key': key, 'root.crt': root })) {
    await copyFile(from, bench.file(`home/.postgresql/${name}`));
  }
  await accepted(bench.url('certified', 'sslmode=verify-full'), home);
  await chmod(bench.file('home/.postgresql/postgresql.key'), 0o644);
  await refused(bench.url('certified'), home);

  const address = { PGHOST: '127.0.0.1', PGPORT: `${port}` };
  const nameless = { ...address, PGUSER: 'either', PGDATABASE: 'template1' };
  const env = { ...nameless, PGPASSWORD: PASSWORD };
  await accepted('postgres://', { ...env, PGAPPNAME: 'mine', PGOPTIONS: '-c search_path=a,b', PGCONNECT_TIMEOUT: '9' });
  await accepted('postgres://tls@/postgres?application_name=a+b%20c&options=-csearch_path%3Dc', env);
  await accepted('postgres://?sslmode=require', { ...env, PGSSLMODE: 'disable' });
  await accepted('postgres://?ssl=true', { ...env, PGSSLMODE: 'disable' });
  await accepted('postgres://', { ...env, PGSSLMODE: 'disable' });
  await accepted('postgres://', { ...env, PGSSLMODE: 'verify-ca', PGSSLROOTCERT: root });
  await refused('postgres://', { ...env, PGSSLMODE: 'verify-full', PGSSLROOTCERT: root });
  await refused('postgres://plain@', { ...env, PGREQUIRESSL: '1' });
  await accepted('postgres://postgres@', { ...address, PGPASSWORD: bench.server.password });
  await accepted(`postgres://either@${encodeURIComponent(socket)}:${port}/postgres?sslmode=verify-full`);
  await accepted(`postgres://127.0.0.1:${await freePort()},127.0.0.1:${port}?target_session_attrs=read-write`, env);
  await refused('postgres://?target_session_attrs=read-write', {
    ...env,
    PGOPTIONS: '-c default_transaction_read_only=on',
  });
  for (const wrong of ['sslmode=requir', 'sslmod=require', 'port=x', 'gssencmode=require', 'service=none']) {
    await refused(`postgres://?${wrong}`, env);
  }
  for (const user of ['tls', 'plain', 'trusted', 'clear'])
    await bench.agree(bench.url(user, 'channel_binding=require'));
  await accepted(bench.url('tls', 'channel_binding=require&ssl_min_protocol_version=TLSv1.3'));

  await refused('postgres://', nameless);
  const escaped = PASSWORD.replace(/[:\\]/g, '\\$&');
  const passwords = `# comment\n127.0.0.1:1:*:*:no\n*:${port}:template1:either:${escaped}\r\n*:*:*:*:no\n`;
  await writeFile(bench.file('.pgpass'), passwords, { mode: 0o600 });
  await accepted('postgres://', nameless);
  await accepted('postgres://', { ...nameless, ...home, PGSSLMODE: 'disable', PGPASSFILE: bench.file('.pgpass') });
  await refused('postgres:///postgres', nameless);
  await chmod(bench.file('.pgpass'), 0o644);
  await refused('postgres://', nameless);
  expect(await bench.refusal('postgres://', nameless)).toContain('chmod 600');
  await writeFile(
    bench.file('.pg_service.conf'),
    '[other]\nuser=tls\n\n[shop]\n# why\nuser=trusted\nsslmode=disable\n',
  );
  await accepted('postgres://', { ...env, PGSERVICE: 'shop' });
  await accepted('postgres://?service=shop&sslmode=require', env);

  // Not every psql knows these.
  expect(await bench.ours(bench.url('either', 'require_auth=scram-sha-256'))).toContain('either');
  expect(await bench.refusal(bench.url('trusted', 'require_auth=scram-sha-256'))).toContain('is none');
  expect(await bench.refusal(bench.url('clear', 'require_auth=!password,!md5'))).toContain('is password');
  expect(await bench.refusal(bench.url('tls', 'sslrootcert=system&sslmode=require'))).toContain('verify-full');
  for (const variable of ['PGSSLCRLDIR', 'PGREQUIREPEER', 'PGSSLCERTMODE', 'PGGSSENCMODE']) {
    expect(await bench.refusal(bench.url('tls'), { [variable]: 'require' })).toContain(`${variable} has a value`);
  }

  const database = await createDatabase(bench.server);
  const postgres = `${database.url.replace('127.0.0.1', 'db.test')}?hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert=${root}`;
  const pipeline = await TestPipeline.create({ database, config: { source: { postgres } } });
  await pipeline.sync();
  const log = await pipeline.sync('insert into orders select n, n, 1 from generate_series(10, 20000) n');
  expect(log).not.toMatch(/snapshot|warning/i);
  expect(await pipeline.expectEqual()).toBeGreaterThan(19_000);
});
