import { unescape } from 'node:querystring';
import { codeOf, LakejoinError } from '../errors.js';
import { bodyOf, type Notice, subjectOf } from './alert.js';

/** In Slack's `text`, these begin links and mentions. */
const ENTITIES: Readonly<Record<string, string>> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' };

export async function callWebhook(address: string, notice: Notice, timeoutMs: number): Promise<void> {
  const url = new URL(address);
  const login = url.username + url.password && Buffer.from(unescape(`${url.username}:${url.password}`));
  url.username = url.password = '';
  const response = await fetch(url, {
    method: 'POST',
    headers: {
      'content-type': 'application/json',
      'idempotency-key': notice.id,
      ...(login && { authorization: `Basic ${login.toString('base64')}` }),
    },
    body: JSON.stringify(payloadOf(notice)),
    // After a redirect it would be a GET, whose success says nothing.
    redirect: 'manual',
    signal: AbortSignal.timeout(timeoutMs),
  }).catch((error: Error) => {
    throw failure(
      error.name === 'TimeoutError'
        ? 'did not answer in time'
        : `cannot be reached (${codeOf(error.cause) ?? error.name})`,
    );
  });
  await response.body?.cancel().catch(() => undefined);
  if (!response.ok) throw failure(`answered with the status ${response.status}`);
}

function payloadOf(notice: Notice): object {
  const { id, pipeline, job, alert } = notice;
  const { kind, count, first, last, summary, remedy } = alert;
  return {
    text: `${subjectOf(notice)}\n${bodyOf(notice)}`.replace(/[&<>]/g, (sign) => ENTITIES[sign]!),
    ...{ id, pipeline, job: job.name, doc: job.doc ?? null, kind, intervals: count, summary, remedy },
    from: new Date(first.start).toISOString(),
    until: new Date(last.end).toISOString(),
  };
}

function failure(what: string): LakejoinError {
  return new LakejoinError('unavailable', `The webhook ${what}.`, 'Check alerts.webhook. The alert is tried again.');
}
