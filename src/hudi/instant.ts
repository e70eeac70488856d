/**
 * A point on a table's timeline: `yyyyMMddHHmmss` in UTC, compared as text. Other writers add milliseconds. We never
 * do, because Hudi 1.x then orders logs by file times in the JVM's zone and returns stale rows west of UTC.
 */
export type Instant = string & { readonly brand: 'Instant' };

export function instantAt(unixMs: number): Instant {
  return new Date(unixMs).toISOString().replace(/\D/g, '').slice(0, 14) as Instant;
}

export function timeOf(instant: Instant): number {
  return Date.parse(instant.replace(/^(....)(..)(..)(..)(..)(..).*/, '$1-$2-$3T$4:$5:$6Z'));
}

/** The present second, or the one after `last` if that is later. */
export function nextInstant(last: Instant | undefined, nowMs: number): Instant {
  return instantAt(last ? Math.max(nowMs, timeOf(last) + 1000) : nowMs);
}
