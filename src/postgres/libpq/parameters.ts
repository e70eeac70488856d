import { existsSync } from 'node:fs';
import { userInfo } from 'node:os';
import type { Environment } from '../../config/variables.js';
import { LakejoinError } from '../../errors.js';
import { homeOf, readService } from './files.js';
import { type Parameters, parseUrl } from './url.js';

/** One server to try. */
export interface Target {
  /** A name, an address, or the folder of a Unix socket. The certificate and the password file go by it. */
  readonly host: string;
  /** Where to connect. */
  readonly address: string;
  readonly port: number;
}

interface Keyword {
  readonly variable?: string;
  /** The values that we can honour, if not all. */
  readonly takes?: RegExp;
  readonly advice?: string;
}

const DEFAULT_PORT = '5432';
/** Where builds of libpq look for the server's socket. */
export const SOCKET_FOLDER = process.platform === 'darwin' ? '/tmp' : '/var/run/postgresql';

const oneOf = (variable: string, ...values: string[]): Keyword => ({
  variable,
  takes: new RegExp(`^(${values.join('|')})$`),
  advice: `Choose among ${values.join(', ')}.`,
});
const unsupported = (variable: string, advice: string): Keyword => ({ variable, takes: /^$/, advice });
const SECONDS = { takes: /^-?\d+$/, advice: 'Give a whole number of seconds.' };
const TLS_VERSIONS = ['TLSv1', 'TLSv1.1', 'TLSv1.2', 'TLSv1.3'];
const METHOD = '(password|md5|scram-sha-256|gss|sspi|oauth|none)';

/** They tune what we set ourselves, or serve methods that we never use. None makes a connection safer. */
const WITHOUT_EFFECT = `client_encoding replication keepalives_interval keepalives_count tcp_user_timeout sslcompression
  sslkeylogfile krbsrvname gsslib gssdelegation load_balance_hosts max_protocol_version uselibpqcompat`.split(/\s+/);

const KEYWORDS: Readonly<Record<string, Keyword>> = {
  host: { variable: 'PGHOST' },
  hostaddr: { variable: 'PGHOSTADDR' },
  port: { variable: 'PGPORT', takes: /^[\d,]+$/, advice: 'Give a number from 1 to 65535.' },
  dbname: { variable: 'PGDATABASE' },
  user: { variable: 'PGUSER' },
  password: { variable: 'PGPASSWORD' },
  passfile: { variable: 'PGPASSFILE' },
  service: { variable: 'PGSERVICE' },
  options: { variable: 'PGOPTIONS' },
  application_name: { variable: 'PGAPPNAME' },
  fallback_application_name: {},
  connect_timeout: { variable: 'PGCONNECT_TIMEOUT', ...SECONDS },
  keepalives: {},
  keepalives_idle: SECONDS,
  target_session_attrs: oneOf('PGTARGETSESSIONATTRS', 'any', 'read-write', 'primary'),
  sslmode: oneOf('PGSSLMODE', 'disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'),
  sslrootcert: { variable: 'PGSSLROOTCERT' },
  sslcert: { variable: 'PGSSLCERT' },
  sslkey: { variable: 'PGSSLKEY' },
  sslpassword: {},
  sslcrl: { variable: 'PGSSLCRL' },
  sslcertmode: oneOf('PGSSLCERTMODE', 'disable', 'allow'),
  sslnegotiation: oneOf('PGSSLNEGOTIATION', 'postgres', 'direct'),
  ssl_min_protocol_version: oneOf('PGSSLMINPROTOCOLVERSION', ...TLS_VERSIONS),
  ssl_max_protocol_version: oneOf('PGSSLMAXPROTOCOLVERSION', ...TLS_VERSIONS),
  channel_binding: oneOf('PGCHANNELBINDING', 'disable', 'prefer', 'require'),
  require_auth: {
    variable: 'PGREQUIREAUTH',
    takes: new RegExp(`^(${METHOD}(,${METHOD})*|!${METHOD}(,!${METHOD})*)$`),
    advice: 'List methods such as scram-sha-256, either all with a ! before them or all without.',
  },
  sslsni: oneOf('PGSSLSNI', '1'),
  gssencmode: oneOf('PGGSSENCMODE', 'disable', 'prefer'),
  min_protocol_version: oneOf('PGMINPROTOCOLVERSION', '3.0'),
  sslcrldir: unsupported('PGSSLCRLDIR', 'Put the revocation lists in one file, and name it in sslcrl.'),
  requirepeer: unsupported('PGREQUIREPEER', 'Remove it, or connect over TCP with sslmode=verify-full.'),
  ...Object.fromEntries(WITHOUT_EFFECT.map((keyword) => [keyword, {}])),
};

/** As in libpq, the URL comes first, then the service that is named, then the environment. */
export async function resolveParameters(url: string, env: Environment): Promise<Parameters> {
  const own = modernized(parseUrl(url) ?? refuse('source.postgres is not a Postgres URL.', 'Correct it.'));
  const service = own.service ?? env.PGSERVICE;
  const given = { ...(service && modernized(await readService(service, env))), ...own };
  const stranger = Object.keys(given).find((keyword) => !Object.hasOwn(KEYWORDS, keyword));
  if (stranger !== undefined) {
    // A password with a ? in it can end up here.
    const name = /^[a-z_]+$/i.test(stranger) && !/\?.*@/s.test(url) ? `, ${stranger},` : '';
    refuse(`The connection has a parameter${name} that lakejoin does not know.`, 'Correct its name, or remove it.');
  }
  const parameters: Partial<Record<string, string>> = {};
  for (const [keyword, { variable, takes, advice }] of Object.entries(KEYWORDS)) {
    const value = given[keyword] ?? (variable && env[variable]);
    if (!value) continue;
    const subject = keyword in given ? `The connection's ${keyword}` : variable!;
    if (takes?.test(value) === false) refuse(`${subject} has a value that lakejoin cannot honour.`, advice!);
    parameters[keyword] = value;
  }
  return withDefaults(parameters, env);
}

export function targetsOf({ host = '', hostaddr = '', port = '' }: Parameters): Target[] {
  const [hosts, addresses, ports] = [host.split(','), hostaddr.split(','), port.split(',')];
  const { length } = hostaddr ? addresses : hosts;
  if ((host && hosts.length !== length) || (ports.length > 1 && ports.length !== length)) {
    refuse("The connection's lists of hosts, addresses and ports differ in length.", 'Give one of each for a server.');
  }
  return Array.from({ length }, (_, index) => {
    const port = Number((ports[index] ?? ports[0]) || DEFAULT_PORT);
    if (port < 1 || port > 65535) refuse("The connection's port is out of range.", KEYWORDS.port!.advice!);
    const host = hosts[index] || addresses[index] || localHost(port);
    return { host, address: addresses[index] || host, port };
  });
}

function withDefaults(parameters: Parameters, env: Environment): Parameters {
  const trustsSystem = parameters.sslrootcert === 'system';
  const sslmode =
    parameters.sslmode ?? (trustsSystem ? 'verify-full' : env.PGREQUIRESSL?.startsWith('1') ? 'require' : 'prefer');
  if (trustsSystem && sslmode !== 'verify-full') {
    refuse(`sslrootcert=system proves nothing with sslmode=${sslmode}.`, 'Use sslmode=verify-full.');
  }
  if (parameters.sslnegotiation === 'direct' && !/require|verify/.test(sslmode)) {
    refuse(`sslnegotiation=direct does not go with sslmode=${sslmode}.`, 'Use sslmode=require or a stricter one.');
  }
  const user = parameters.user ?? systemUser();
  const home = homeOf(env);
  const files = { sslrootcert: 'root.crt', sslcrl: 'root.crl', sslcert: 'postgresql.crt', sslkey: 'postgresql.key' };
  return {
    ...Object.fromEntries(Object.entries(files).map(([keyword, name]) => [keyword, `${home}/.postgresql/${name}`])),
    passfile: `${home}/.pgpass`,
    dbname: user,
    ...parameters,
    user,
    sslmode,
  };
}

/** The spellings of older libpqs, of JDBC and of node-postgres. */
function modernized({ ssl, requiressl, ...parameters }: Parameters): Parameters {
  const flag = ssl ?? requiressl;
  const implied = flag && (/^(0|false)$/.test(flag) ? 'prefer' : 'require');
  const sslmode = parameters.sslmode === 'no-verify' ? 'require' : (parameters.sslmode ?? implied);
  return sslmode === undefined ? parameters : { ...parameters, sslmode };
}

function localHost(port: number): string {
  return existsSync(`${SOCKET_FOLDER}/.s.PGSQL.${port}`) ? SOCKET_FOLDER : 'localhost';
}

function systemUser(): string {
  try {
    return userInfo().username;
  } catch {
    return refuse('The connection names no user.', 'Put one in source.postgres, or set PGUSER.');
  }
}

function refuse(message: string, remedy: string): never {
  throw new LakejoinError('config', message, remedy);
}
