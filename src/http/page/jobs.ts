import { formatIntervals, type JobStatus, notesOn } from '../../status/jobs.js';
import { formatCount, formatSeconds, formatTime, UNKNOWN } from '../../status/wording.js';
import { type Content, markup, type Markup } from './markup.js';
import { grid, linkTo, type View, withCode } from './view.js';

const HEADINGS = ['Interval', 'Outcome', 'Attempt', 'Started', 'Took', 'Rows'];
/** The page of a job's table has all that are kept. */
const OVERVIEW_RUNS = 5;

export function jobs(view: View): Content {
  return view.status.jobs.filter(({ table }) => (view.table ?? table) === table).map((it) => job(view, it));
}

function job(view: View, status: JobStatus): Markup {
  const { name, doc, state, table, schedule, slaSeconds, waitFor, doneUntil, nextAt, due, late, runs } = status;
  const plan = [
    markup`<code>${schedule}</code> into <a href="${linkTo({ ...view, table })}">${table}</a>`,
    waitFor.length > 0 && `, after ${waitFor.join(', ')}`,
    slaSeconds !== null && `, within ${formatSeconds(slaSeconds)}`,
    status.engine === 'spark' && ', on Spark',
  ];
  const progress = [
    doneUntil ? `Done up to ${formatTime(doneUntil)}` : 'Nothing is done yet',
    due > 0 && ` · ${formatIntervals(due)} due`,
    late > 0 && markup` · <b class="failed">${formatIntervals(late)} late</b>`,
    ` · The next is due at ${formatTime(nextAt)}`,
  ];
  const rows = (view.table ? runs : runs.slice(0, OVERVIEW_RUNS)).map((run) => [
    run.interval,
    markup`<span class="${run.outcome}" title="${run.problem?.summary}">${run.outcome}</span>`,
    run.attempt,
    formatTime(run.startedAt),
    formatSeconds(run.seconds),
    run.rows === null ? UNKNOWN : formatCount(run.rows),
  ]);
  return markup`<section class="card job" aria-label="The job ${name}">
    <header><h2>${name}</h2><strong class="phase ${state}">${state}</strong><p>${plan}</p></header>
    ${doc && markup`<p class="doc">${doc}</p>`}
    <small>${progress}</small>
    ${notesOn(status).map((note) => markup`<p class="remark">${withCode(note)}</p>`)}
    ${rows.length > 0 && grid(HEADINGS, rows)}</section>`;
}
