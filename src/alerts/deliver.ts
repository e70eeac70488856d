import type { Config } from '../config/config.js';
import type { JobConfig } from '../config/jobs-config.js';
import type { Alert, Channel } from './alert.js';
import { callWebhook } from './webhook.js';

const TIMEOUT_MS = 10_000;

/** One try. Its errors hold no part of a URL, and none of the server's words. */
export async function deliver(
  { name: pipeline, alerts }: Pick<Config, 'name' | 'alerts'>,
  job: Pick<JobConfig, 'name' | 'doc'>,
  { id, channel, alert }: { readonly id: string; readonly channel: Channel; readonly alert: Alert },
): Promise<void> {
  const notice = { id: `${pipeline}.${id}`, pipeline, job, alert };
  if (channel === 'webhook') await callWebhook(alerts.webhook!(), notice, TIMEOUT_MS);
  else await (await import('./email.js')).sendMail(alerts.email!, notice, TIMEOUT_MS);
}
