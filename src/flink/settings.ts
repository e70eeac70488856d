import type { Draft } from './draft.js';
import { each } from './refusal.js';

const TUNING =
  /^(execution\.|state\.|parallelism\.|pipeline\.|restart-strategy|(task|job)manager\.|rest\.|sql-client\.|heartbeat\.|akka\.|pekko\.|yarn\.|kubernetes\.|(fs\.)?s3a?\.|table\.(optimizer\.|dml-sync|dynamic-table-options|exec\.(mini-batch\.|resource\.|source\.|sink\.(upsert-materialize|keyed-shuffle))))/;

/** The only value of each with which the translation holds. */
const FIXED = Object.entries({
  'table.sql-dialect': 'default',
  'table.exec.legacy-cast-behaviour': 'disabled',
  'table.exec.sink.not-null-enforcer': 'error',
  'table.exec.sink.type-length-enforcer': 'ignore',
});

const UNITS: readonly (readonly [RegExp, number])[] = [
  [/^(|ms|millis?|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|min|minutes?)$/, 60_000],
  [/^(h|hours?)$/, 3_600_000],
  [/^(d|days?)$/, 86_400_000],
];
const INTERVAL = 'execution.checkpointing.interval';

export function applySettings(draft: Draft): void {
  const { settings, report } = draft;
  draft.isUtc = /^((etc\/)?(utc|gmt)|z|(utc|gmt)?[+-]00?(:00)?)$/.test(settings.word('table.local-time-zone') ?? 'utc');
  if (/^0*[1-9]/.test(settings.word('table.exec.state.ttl') ?? '')) {
    report.changes.add('table.exec.state.ttl has no counterpart: no row is forgotten, so late rows still join.');
  }
  if (settings.word('execution.runtime-mode') === 'batch')
    report.changes.add('The job ran as a batch. For that, use `lakejoin run --once`.');
  settings.drop(TUNING);
  const checks = FIXED.map(
    ([key, value]) =>
      () =>
        (settings.word(key) ?? value) === value || settings.refuseChoice(key, ''),
  );
  each([...checks, () => setCheckpoint(draft)], (check) => check());
}

function setCheckpoint({ settings, shared, report }: Draft): void {
  const interval = settings.word(INTERVAL);
  if (interval === undefined) return;
  const [, count, unit = '?'] = /^(\d+) *([a-z]*)$/.exec(interval) ?? [];
  const ms =
    Number(count) * (UNITS.find(([name]) => name.test(unit)) ?? settings.refuse(INTERVAL, 'is not a duration.'))[1];
  const bounded = Math.min(Math.max(ms, 1000), 86_400_000);
  shared.checkpoint = bounded % 60_000 === 0 ? `${bounded / 60_000}m` : `${bounded / 1000}s`;
  if (bounded !== ms)
    report.changes.add(`The checkpoint interval is ${shared.checkpoint}, the nearest that lakejoin allows.`);
}
