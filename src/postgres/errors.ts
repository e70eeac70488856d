import { codeOf, LakejoinError, messageOf, ReloadNeeded } from '../errors.js';

/** The stream no longer tells the whole truth, but a new snapshot of the same database will. */
export class SnapshotNeeded extends ReloadNeeded {
  constructor(readonly reason: string) {
    super('unavailable', `A new snapshot is needed: ${reason}.`, 'lakejoin takes it by itself.', {
      summary: 'A new snapshot is needed.',
    });
  }
}

/** The server may not hold the history that the lake was made from. */
export class ForeignSource extends LakejoinError {
  constructor(reason: string) {
    super(
      'fatal',
      `This may not be the database that the lake was made from: ${reason}.`,
      'Check source.postgres. To make the lake equal to this database, run `lakejoin resync --new-source`.',
      { summary: 'This may not be the database that the lake was made from.' },
    );
  }
}

/** A precondition that does not hold. `statements` would make it hold, if an administrator ran them. */
export class Unmet extends LakejoinError {
  constructor(
    message: string,
    remedy: string,
    readonly statements: readonly string[] = [],
  ) {
    super('fatal', message, remedy);
  }
}

/** In the words of `pg`. */
export const NO_TLS = 'The server does not support SSL connections';

export function isFromServer(error: unknown): boolean {
  return error instanceof Error && 'severity' in error;
}

/** `where` is the server's address, without credentials. */
export function explainPostgresError(cause: unknown, where: string): LakejoinError {
  if (cause instanceof LakejoinError) return cause;
  const code = codeOf(cause) ?? '';
  const problem = messageOf(cause).replace(/\.?$/, '.');
  const refusal = (kind: LakejoinError['kind'], remedy: string): LakejoinError =>
    new LakejoinError(kind, `Postgres at ${where} says: ${problem}`, remedy, {
      cause,
      summary: `Postgres refused a request${code && ` (${code})`}.`,
    });
  // We only name tables and columns that the catalog had a moment ago.
  if (code === '42P01' || code === '42703') return new SnapshotNeeded('a table was altered as it was being read');
  if (code.startsWith('28') || (!isFromServer(cause) && /SASL|password/.test(problem))) {
    return refusal(
      'fatal',
      'Check the user and the password in source.postgres, its sslmode, and the rules in pg_hba.conf.',
    );
  }
  if (code === '3D000') return refusal('fatal', 'Check the name of the database in source.postgres.');
  if (code === '42501') {
    return refusal(
      'fatal',
      'The role needs REPLICATION and SELECT. Without source.publication, it also needs CREATE on the database, and ' +
        'to own the tables. `lakejoin check --sql` prints the statements.',
    );
  }
  if (code === '53400' || /max_wal_senders/.test(problem)) {
    return refusal('unavailable', 'Drop an unused slot, or raise max_replication_slots and max_wal_senders.');
  }
  if (code === '22021' || code === '22P05') return refusal('blocked', 'Correct the text that is not valid UTF-8.');
  if (isFromServer(cause)) {
    // Connection, rollback, resources, object in use, shutdown, system: these pass.
    const passes = /^(08|25|40|53|55|57|58)/.test(code);
    return refusal(passes ? 'unavailable' : 'fatal', "See the server's log for more.");
  }
  return new LakejoinError(
    'unavailable',
    `Postgres at ${where} cannot be reached: ${problem}`,
    connectionRemedy(code),
    { cause, summary: 'Postgres cannot be reached.' },
  );
}

function connectionRemedy(code: string): string {
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID') {
    return 'Connect by the name in the certificate, with hostaddr if that name does not resolve, or use sslmode=verify-ca.';
  }
  if (/CERT|UNABLE_TO_VERIFY|CRL/.test(code)) {
    return "Check that sslrootcert holds the authority of the server's certificate, and that the certificate is valid.";
  }
  if (/^ERR_(OSSL|SSL)_/.test(code))
    return 'Check sslcert, sslkey, sslpassword and the versions of TLS that are allowed.';
  return 'Check that it is running, and the host, the port and sslmode in source.postgres.';
}
