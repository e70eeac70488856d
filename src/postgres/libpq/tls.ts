import { X509Certificate } from 'node:crypto';
import { stat } from 'node:fs/promises';
import { isIP } from 'node:net';
import type { ConnectionOptions, SecureVersion } from 'node:tls';
import type { Environment } from '../../config/variables.js';
import { LakejoinError } from '../../errors.js';
import { readIfPresent } from './files.js';
import type { Target } from './parameters.js';
import type { Parameters } from './url.js';

/** Whether to encrypt, for each attempt that the mode allows. A Unix socket is never encrypted. */
export function encryptionOrder({ sslmode }: Parameters, { address }: Target): readonly boolean[] {
  if (sslmode === 'disable' || address.startsWith('/')) return [false];
  return sslmode === 'allow' ? [false, true] : sslmode === 'prefer' ? [true, false] : [true];
}

/** The files are read for each connection, so that renewed ones are picked up. */
export async function tlsOptions(
  parameters: Parameters,
  { host }: Target,
  env: Environment,
): Promise<ConnectionOptions> {
  return {
    ...(await trustOptions(parameters, env)),
    ...(await clientCertificate(parameters)),
    ...(!isIP(host) && { servername: host }),
    minVersion: (parameters.ssl_min_protocol_version ?? 'TLSv1.2') as SecureVersion,
    maxVersion: parameters.ssl_max_protocol_version as SecureVersion | undefined,
    checkServerIdentity: (_, { raw }) =>
      parameters.sslmode !== 'verify-full' || isIssuedTo(new X509Certificate(raw), host)
        ? undefined
        : Object.assign(new Error(`its certificate is not for ${host}`), { code: 'ERR_TLS_CERT_ALTNAME_INVALID' }),
  };
}

/** In every mode, the chain is verified if there is a root certificate. */
async function trustOptions(
  { sslmode, sslrootcert, sslcrl }: Parameters,
  env: Environment,
): Promise<ConnectionOptions> {
  const file = sslrootcert === 'system' ? env.SSL_CERT_FILE : sslrootcert;
  if (!file) return { rejectUnauthorized: true };
  const ca = await readIfPresent(file);
  if (ca === undefined && !sslmode!.startsWith('verify')) return { rejectUnauthorized: false };
  // Node would take an empty file as leave to trust its own authorities.
  if (!ca?.includes('CERTIFICATE-----')) {
    throw new LakejoinError(
      'config',
      `sslmode=${sslmode} takes its root certificates from ${file}, which ${ca === undefined ? 'does not exist' : 'holds none'}.`,
      "Name your provider's PEM bundle in sslrootcert or PGSSLROOTCERT. For a public authority, use sslrootcert=system.",
    );
  }
  // Node reads only the first list in a text.
  const crl = (await readIfPresent(sslcrl!))?.split(/(?<=-----END X509 CRL-----)/).filter((list) => list.trim());
  return { rejectUnauthorized: true, ca, crl };
}

async function clientCertificate({
  sslcert,
  sslkey,
  sslpassword,
  sslcertmode,
}: Parameters): Promise<ConnectionOptions> {
  const cert = sslcertmode === 'disable' ? undefined : await readIfPresent(sslcert!);
  if (cert === undefined) return {};
  const key = await readIfPresent(sslkey!);
  if (key === undefined) {
    const message = `The client certificate ${sslcert} has no key at ${sslkey}.`;
    throw new LakejoinError('config', message, 'Name the key in sslkey or PGSSLKEY.');
  }
  const { mode, uid } = await stat(sslkey!);
  if (mode & (uid === 0 ? 0o037 : 0o077)) {
    const remedy = 'Give it the mode 600, or 640 if root owns it.';
    throw new LakejoinError('config', `Others have access to the private key ${sslkey}.`, remedy);
  }
  return { cert, key, passphrase: sslpassword };
}

/** The common name counts unless there is an alternative name of the host's kind. Node never lets it be an address. */
function isIssuedTo(certificate: X509Certificate, host: string): boolean {
  if (!isIP(host)) return certificate.checkHost(host, { partialWildcards: false }) !== undefined;
  const subject = certificate.subjectAltName?.includes('IP Address:') ? 'never' : 'always';
  return (certificate.checkIP(host) ?? certificate.checkHost(host, { subject, wildcards: false })) !== undefined;
}
