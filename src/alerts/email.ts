import { createTransport } from 'nodemailer';
import type { AlertsConfig } from '../config/jobs-config.js';
import { codeOf, LakejoinError } from '../errors.js';
import { bodyOf, type Notice, subjectOf } from './alert.js';

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/i;
const PROBLEMS: Readonly<Record<string, readonly [problem: string, remedy: string]>> = {
  EAUTH: [
    'refused the login',
    'Check the user and the password in alerts.email.smtp, with any # / ? % percent-encoded.',
  ],
  EENVELOPE: [
    'refused an address',
    'Check alerts.email.from and alerts.email.to, and whether the server needs a login.',
  ],
  ETLS: ['did not start TLS', 'A password is sent only over TLS. Use smtps://, or a port that offers STARTTLS.'],
};
const UNREACHABLE = [
  'cannot be reached, or is not trusted',
  'Check the host and the port in alerts.email.smtp. Name a private certificate authority in NODE_EXTRA_CA_CERTS.',
] as const;

export async function sendMail(
  email: NonNullable<AlertsConfig['email']>,
  notice: Notice,
  timeoutMs: number,
): Promise<void> {
  const url = email.smtp();
  const timeouts = {
    dnsTimeout: timeoutMs,
    connectionTimeout: timeoutMs,
    greetingTimeout: timeoutMs,
    socketTimeout: timeoutMs,
  };
  try {
    const transport = createTransport({ url, ...timeouts, ...(mustUseTls(url) && { requireTLS: true }) });
    await transport
      .sendMail({
        from: email.from,
        to: [...email.to],
        subject: subjectOf(notice),
        text: bodyOf(notice),
        messageId: `<${notice.id}@lakejoin.invalid>`,
        headers: { 'Auto-Submitted': 'auto-generated' },
      })
      .finally(() => transport.close());
  } catch (error) {
    const code = codeOf(error) ?? 'unknown';
    const [problem, remedy] = PROBLEMS[code] ?? UNREACHABLE;
    const status = (error as { responseCode?: number }).responseCode;
    throw new LakejoinError('unavailable', `The mail server ${problem} (${status ?? code}).`, remedy);
  }
}

/** Without this, whoever hides the server's offer of STARTTLS would be given the password. */
export function mustUseTls(address: string): boolean {
  const { password, hostname, searchParams } = new URL(address);
  return password !== '' && !LOOPBACK.test(hostname) && searchParams.get('requireTLS') !== 'false';
}
