import { counted } from '../../cli/wording.js';
import { lakesOf } from '../../duties.js';
import { sum } from '../../status/tables.js';
import {
  describeCopy,
  describeSlot,
  formatBytes,
  formatCount,
  formatSeconds,
  formatTime,
  UNKNOWN,
} from '../../status/wording.js';
import { type Content, markup, type Markup } from './markup.js';
import { card, type View, withCode } from './view.js';

export function problems({ status: { problems, catalogProblem } }: View): Content {
  return [
    problems.map((it) => alert(it, `Since ${formatTime(it.since)}. The log has more, such as the key of a row.`)),
    catalogProblem && alert(catalogProblem, 'Ingestion goes on.'),
  ];
}

function alert({ summary, remedy }: { summary: string; remedy: string }, note: string): Markup {
  return markup`<section class="card problem" role="alert"><h2>${summary}</h2><p>${withCode(remedy)}</p><small>${note}</small></section>`;
}

export function standby({ monitor }: View): Content {
  if (!lakesOf(monitor.duties).some(({ activity }) => activity.phase === 'standby')) return null;
  return markup`<p class="card notice">Another process is the writer. Files, timelines and throughput are on its page.</p>`;
}

export function load({ status: { isLoading, copy, watermark } }: View): Content {
  if (!isLoading) return null;
  const percent = copy?.table === null ? 100 : copy?.percent;
  return card(
    watermark ? 'New snapshot' : 'First load',
    describeCopy(copy),
    markup`<progress aria-label="Rows copied" max="100" ${percent != null && markup`value="${percent}"`}></progress>`,
  );
}

export function figures({ status, monitor }: View): Content {
  if (!monitor.duties.postgres) return null;
  const { lag, watermark, position, slot, isSourceUp, disk } = status;
  // The rows of jobs' tables are not counted.
  const tables = status.tables.filter(({ name }) => status.jobs.every(({ table }) => table !== name));
  const unasked = isSourceUp === false ? 'Postgres does not answer' : 'Asking Postgres';
  const rows = tables.every((it) => it.rows !== null) ? sum(tables, (it) => it.rows!) : null;
  const bytes = tables.every((it) => it.storage) && `, ${formatBytes(sum(tables, (it) => it.storage!.bytes))}`;
  const all = [
    ['Lag', formatSeconds(lag.seconds), watermark ? `At ${formatTime(watermark)}` : 'Not loaded yet'],
    ['WAL to apply', formatBytes(lag.bytes), position ? `The lake is at ${position}` : 'Not loaded yet'],
    ['Retained WAL', formatBytes(slot?.retainedBytes), slot ? `The slot is ${describeSlot(slot)}` : unasked],
    ['Rows', formatCount(rows), `In ${counted(tables.length, 'table')}${bytes || ''}`],
    ['Free disk', formatBytes(disk?.freeBytes), disk ? `Of ${formatBytes(disk.sizeBytes)}, for the state` : UNKNOWN],
  ];
  return markup`<dl class="figures">${all.map(
    ([label, value, note]) =>
      markup`<div class="card"><dt>${label}</dt><dd>${value}</dd><dd class="note">${note}</dd></div>`,
  )}</dl>`;
}
