/** Posts alerts and delivers them. No job waits for it, and no channel for the other. */
import { type Alert, type Channel, channelsOf } from '../../alerts/alert.js';
import { deliver } from '../../alerts/deliver.js';
import { asLakejoinError } from '../../errors.js';
import { afterDelivery, DELIVERY_DAYS, isExpired, post, postable } from './alerting.js';
import type { Desk, Seat } from './desk.js';
import type { JobRecord, Letter } from './records.js';

export async function postForEver(desk: Desk): Promise<void> {
  for (;;) {
    await desk.until((now) => desk.seats.some(({ record }) => postable(record, now).length > 0));
    postAlerts(desk, (record) => postable(record, Date.now()));
  }
}

export function postAlerts(desk: Desk, choose: (record: JobRecord) => readonly Alert[]): void {
  const channels = channelsOf(desk.context.config.alerts);
  for (const seat of desk.seats) desk.update(seat, post(seat.record, choose(seat.record), channels, Date.now()));
}

export async function deliverForEver(desk: Desk, channel: Channel): Promise<void> {
  for (;;) {
    await desk.until((now) => lettersDue(desk, channel, now).length > 0);
    await deliverDue(desk, channel);
  }
}

/** Tries each letter that is due, once. */
export async function deliverDue(desk: Desk, channel: Channel): Promise<void> {
  const { config, log } = desk.context;
  const due = lettersDue(desk, channel, Date.now());
  // Only what is stored is sent, so that a successor sends nothing again under another id.
  if (due.length > 0) await desk.writer.save();
  for (const [seat, letter] of due) {
    desk.closed.throwIfAborted();
    const failure = await deliver(config, seat.job, letter).then(() => undefined, asLakejoinError);
    const fields = { job: seat.job.name, alert: letter.alert.kind, channel };
    if (!failure) log.info(fields, 'Sent an alert');
    else if (!isExpired(letter, Date.now())) log.warn({ ...fields, remedy: failure.remedy }, failure.message);
    else log.error(fields, `An alert is dropped after ${DELIVERY_DAYS} days. ${failure.message}`);
    desk.update(seat, afterDelivery(seat.record, letter, !failure, Date.now()));
    if (!failure) await desk.writer.save();
  }
}

function lettersDue({ seats }: Desk, channel: Channel, now: number): [Seat, Letter][] {
  return seats.flatMap((seat) =>
    seat.record.outbox.filter((it) => it.channel === channel && it.at <= now).map((it): [Seat, Letter] => [seat, it]),
  );
}
