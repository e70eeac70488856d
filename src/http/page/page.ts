import { createHash } from 'node:crypto';
import type { Monitor } from '../../status/monitor.js';
import { formatTime } from '../../status/wording.js';
import { charts } from './charts.js';
import { diagram } from './diagram.js';
import { jobs } from './jobs.js';
import { markup } from './markup.js';
import { partitions } from './partitions.js';
import { functions, streams, topics } from './streams.js';
import { STYLE } from './style.js';
import { figures, load, problems, standby } from './summary.js';
import { tables } from './tables.js';
import { timeline } from './timeline.js';
import { linkTo, type Section, type View } from './view.js';

const REFRESH_SECONDS = 5;
const OVERVIEW: readonly Section[] = [
  problems,
  standby,
  load,
  figures,
  diagram,
  charts,
  tables,
  topics,
  streams,
  functions,
  jobs,
];
const ONE_TABLE: readonly Section[] = [problems, standby, load, tables, topics, jobs, diagram, timeline, partitions];

/** The page has no script, and may load nothing. */
export const PAGE_HEADERS = {
  'content-type': 'text/html; charset=utf-8',
  'content-security-policy': [
    "default-src 'none'",
    `style-src 'sha256-${createHash('sha256').update(STYLE.text).digest('base64')}'`,
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ].join('; '),
};

/** Undefined if the query names a table that the config does not have. */
export async function renderPage(monitor: Monitor, query: URLSearchParams): Promise<string | undefined> {
  const table = query.get('table') ?? undefined;
  if (table !== undefined && !monitor.lakeOf(table)) return undefined;
  const view: View = { status: await monitor.status(), monitor, table, isPaused: query.has('paused') };
  const { name, phase } = view.status;
  return markup`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
${!view.isPaused && markup`<meta http-equiv="refresh" content="${REFRESH_SECONDS}">`}
<title>${table ?? name}: ${phase} · lakejoin</title>
<style>${STYLE}</style>
</head>
<body>
<header class="top">
  <h1><span>lakejoin</span> <a href="${linkTo({ ...view, table: undefined })}">${name}</a>${table && ` / ${table}`}</h1>
  <strong class="phase ${phase}">${phase}</strong>
  <p>${formatTime(Date.now())} · <a href="${linkTo({ table, isPaused: !view.isPaused })}">${view.isPaused ? 'Resume' : 'Pause'}</a> · <a href="metrics">Metrics</a></p>
</header>
<main>${(table ? ONE_TABLE : OVERVIEW).map((section) => section(view))}</main>
</body>
</html>
`.text;
}
