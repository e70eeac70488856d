import type { Series } from '../../status/history.js';
import { formatCount, formatSeconds } from '../../status/wording.js';
import { type Content, markup, type Markup } from './markup.js';
import { card, type View } from './view.js';

export function charts({ status, monitor: { history, duties } }: View): Content {
  if (!duties.postgres) return null;
  const now = Date.now();
  const throughput = history.throughput(now);
  const rate = throughput.values.findLast((value) => value !== null);
  const note = `${rate === undefined ? 'Changes' : `${formatCount(rate)} changes`} a second from Postgres`;
  return markup`<div class="pair">
    ${duties.postgres.activity.phase !== 'standby' && card('Throughput', note, chart('throughput', throughput, formatCount))}
    ${card('Lag', 'The age of the watermark', chart('lag', history.lag(now, status.clockLeadMs), formatSeconds))}
  </div>`;
}

/** The drawing stretches to any width, so its labels are outside it. */
function chart(name: string, { spanMs, values }: Series, format: (value: number) => string): Markup {
  const highest = Math.max(0, ...values.map((value) => value ?? 0));
  const top = roundUp(highest);
  const shapes = runsOf(values).map((run) => {
    const points = run.map(([step, value]) => `${step} ${(100 - (100 * value) / top).toFixed(1)}`).join('L');
    return markup`<path class="area" d="M${run[0]![0]} 100L${points}V100Z"/><path class="line" d="M${points}h0.01"/>`;
  });
  const last = values.length - 1;
  return markup`<div class="chart ${name}">
    <div class="scale"><span>${format(top)}</span><span>${format(top / 2)}</span><span>0</span></div>
    <svg viewBox="0 0 ${last} 100" preserveAspectRatio="none" role="img" aria-label="The ${name}, at most ${format(highest)}">
      <path class="rule" d="M0 0H${last}M0 50H${last}M0 100H${last}"/>${shapes}
    </svg>
    <div class="span"><span>${formatSeconds(spanMs / 1000)} ago</span><span>now</span></div>
  </div>`;
}

/** To a number whose half is round too. */
function roundUp(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [2, 4, 6, 8, 10].find((factor) => factor * unit >= value)! * unit;
}

/** The stretches without a gap. */
function runsOf(values: Series['values']): [step: number, value: number][][] {
  const runs: [number, number][][] = [];
  for (const [step, value] of values.entries()) {
    if (value === null) continue;
    if (values[step - 1] == null) runs.push([]);
    runs.at(-1)!.push([step, value]);
  }
  return runs;
}
