/** libpq's connection parameters, by keyword. */
export type Parameters = Readonly<Partial<Record<string, string>>>;

const URL_PARTS = /^postgres(?:ql)?:\/\/(?:([^:/?#]*)(?::([^/?#]*))?@)?([^/?#]*)(?:\/([^?#]*))?(?:\?([^#]*))?$/;
const HOST_AND_PORT = /^(?:\[([\w:.%]+)\]|([^:[\]\s]*))(?::(\d*))?$/;
const SECRETS = ['password', 'sslpassword'];

/** Undefined if it is malformed. `URL` would refuse several hosts and a user without a host, and read + as a space. */
export function parseUrl(url: string): Parameters | undefined {
  const [, user, password, authority, dbname, query = ''] = URL_PARTS.exec(url) ?? [];
  const addresses = authority?.split(',').map((address) => HOST_AND_PORT.exec(address));
  const pairs = query.split('&').filter(Boolean);
  if (!addresses?.every((address) => address !== null) || !pairs.every((pair) => pair.includes('='))) return undefined;
  const host = addresses.map(([, ipv6, name]) => ipv6 ?? name).join();
  const port = addresses.map((address) => address[3] ?? '').join();
  const named = Object.entries({ user, password, host, port, dbname }).filter(([, value]) => value);
  const all = [...named, ...pairs.map((pair) => pair.split(/=(.*)/s))];
  return Object.fromEntries(all.map(([keyword, value]) => [decode(keyword), decode(value!)]));
}

/** Of a well-formed URL. */
export function withoutSecrets(url: string): string {
  const [address, query = ''] = url.split(/\?(.*)/s);
  const pairs = query.split('&').filter((pair) => pair && !SECRETS.includes(decode(pair.split('=')[0]!)));
  return address!.replace(/^(\w+:\/\/[^:/]*):[^/]*@/, '$1@') + (pairs.length > 0 ? `?${pairs.join('&')}` : '');
}

/** A % that starts no escape stands for itself. */
function decode(text: string): string {
  return text.replace(/(%[\da-f]{2})+/gi, (escapes) => Buffer.from(escapes.replaceAll('%', ''), 'hex').toString());
}
