import type { Action } from '../../hudi/file-names.js';
import { timeOf } from '../../hudi/instant.js';
import type { HudiTable } from '../../hudi/table.js';
import { formatAge, formatCount, formatTime, UNKNOWN } from '../../status/wording.js';
import { type Content, markup } from './markup.js';
import { card, grid, type View } from './view.js';

const ACTIONS: Readonly<Record<Action, string>> = {
  deltacommit: 'changes',
  commit: 'compaction',
  replacecommit: 'replacement',
};
const DRAWN_COMMITS = 120;
const LISTED_COMMITS = 8;

export function legend(): Content {
  return Object.entries(ACTIONS).map(([action, name]) => markup`<span class="key ${action}">${name}</span>`);
}

/** A mark for each of the newest commits, the last on the right. Their heights differ too, for those who need it. */
export function recentCommits(table: HudiTable | undefined, count: number): Content {
  const entries = table?.timeline.slice(-count) ?? [];
  if (entries.length === 0) return UNKNOWN;
  const marks = Object.keys(ACTIONS).map((kind) => {
    const stroke = kind === 'deltacommit' ? '2v6h.7v-6z' : '0v10h.7v-10z';
    const strokes = entries.map(({ action }, at) =>
      action === kind ? `M${count - entries.length + at} ${stroke}` : '',
    );
    return markup`<path class="${kind}" d="${strokes.join('')}"/>`;
  });
  return markup`<svg class="commits" viewBox="0 0 ${count} 10" preserveAspectRatio="none" role="img" aria-label="The newest commits">${marks}</svg>`;
}

export function timeline({ monitor, table: name }: View): Content {
  const table = monitor.lakeOf(name!)!.table(name!);
  if (!table?.firstInstant) return null;
  const rows = table.timeline
    .slice(-LISTED_COMMITS)
    .toReversed()
    .map(({ instant, action }) => [
      markup`<code>${instant}</code>`,
      markup`<span class="key ${action}">${ACTIONS[action]}</span>`,
      formatAge(instant),
    ]);
  return card(
    'Timeline',
    `${formatCount(table.timeline.length)} kept, from ${formatTime(timeOf(table.firstInstant))} on`,
    [recentCommits(table, DRAWN_COMMITS), grid(['Instant', 'Commit', 'Age'], rows)],
  );
}
