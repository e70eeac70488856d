import { markup } from './markup.js';

export const STYLE = markup`
:root {
  color-scheme: light dark;
  --page: #f4f6f9; --card: #fff; --border: #dde2ea; --text: #1a2230; --faint: #5a6679;
  --blue: #1f62d0; --teal: #0a7a6c; --amber: #9c5c00; --red: #c0262d;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0e131b; --card: #171e29; --border: #2b3545; --text: #e4e9f1; --faint: #97a3b6;
    --blue: #72a9ff; --teal: #45cdb8; --amber: #f0b14d; --red: #ff8b8b;
  }
}
* { box-sizing: border-box; margin: 0; min-width: 0; }
body {
  max-width: 1180px; margin: auto; padding: 18px 20px; background: var(--page); color: var(--text);
  font: 14px/1.45 system-ui, 'Segoe UI', Roboto, 'Liberation Sans', sans-serif;
  font-variant-numeric: tabular-nums; overflow-wrap: anywhere;
}
a { color: var(--blue); text-decoration: none; }
a:hover { text-decoration: underline; }
code { font: 0.93em ui-monospace, monospace; }
h1 { font-size: 21px; }
h1 a { color: inherit; }
h1 span { color: var(--faint); font-weight: 400; }
h2 { font-size: 15px; }
small, dt, .note, header p, thead, .scale, .span { color: var(--faint); font-size: 12px; }
main { display: grid; gap: 12px; grid-template-columns: 100%; }
header { display: flex; flex-wrap: wrap; gap: 2px 12px; align-items: baseline; margin-bottom: 10px; }
header p { margin-left: auto; }
.top { align-items: center; margin-bottom: 14px; }
.top p a { text-decoration: underline; }
.card { padding: 12px 16px; background: var(--card); border: 1px solid var(--border); border-radius: 10px; }

.phase {
  padding: 2px 11px; border-radius: 99px; font-size: 13px; color: var(--blue);
  background: color-mix(in srgb, currentColor 10%, var(--card));
}
.phase.streaming, .phase.current, .done { color: var(--teal); }
.phase.retrying, .phase.waiting, .interrupted { color: var(--amber); }
.phase.blocked, .phase.failed, .failed, .problem h2 { color: var(--red); }
.problem { display: grid; gap: 4px; border-color: var(--red); border-left-width: 5px; }
.notice { border-color: var(--blue); border-left-width: 5px; }
.job { display: grid; gap: 6px; }
.job header { margin-bottom: 0; }
.doc { white-space: pre-line; }
.remark { padding-left: 10px; border-left: 3px solid var(--amber); }
progress { width: 100%; height: 18px; accent-color: var(--blue); }

.figures { display: flex; flex-wrap: wrap; gap: 12px; }
.figures .card { flex: 1 1 150px; padding-right: 8px; }
.figures dt + dd { font-size: 24px; font-weight: 600; }
.pair { display: grid; gap: 12px; grid-template-columns: repeat(auto-fit, minmax(min(340px, 100%), 1fr)); }

svg { display: block; width: 100%; overflow: visible; }
path { vector-effect: non-scaling-stroke; }
.diagram { display: grid; grid-template-columns: 2fr 3fr 2.6fr; }
.diagram ul { display: grid; grid-auto-rows: 1fr; padding: 0; list-style: none; color: var(--blue); }
.diagram li { display: flex; align-items: center; padding: 3px 0; }
.diagram li div {
  display: flex; flex: 1; gap: 0 10px; align-items: baseline; justify-content: space-between;
  padding: 6px 12px; border: 1px solid color-mix(in srgb, currentColor 45%, transparent); border-radius: 7px;
  background: color-mix(in srgb, currentColor 7%, transparent);
}
.diagram .lake { color: var(--teal); }
.diagram b { overflow: hidden; color: var(--text); font-weight: 500; text-overflow: ellipsis; white-space: nowrap; }
.diagram small { flex: none; }
.diagram a { color: inherit; }
.diagram > div { position: relative; }
.diagram svg { position: absolute; height: 100%; fill: none; stroke: var(--faint); stroke-width: 1.5; stroke-opacity: 0.55; }

.chart { display: grid; grid-template-columns: auto 1fr; gap: 6px 8px; padding-top: 6px; color: var(--blue); }
.chart.lag { color: var(--amber); }
.chart svg { height: 110px; }
.scale { display: flex; flex-direction: column; justify-content: space-between; margin: -9px 0; text-align: right; }
.span { display: flex; grid-column: 2; justify-content: space-between; }
.rule { stroke: var(--border); }
.area { fill: currentColor; opacity: 0.13; }
.line { fill: none; stroke: currentColor; stroke-width: 2; stroke-linejoin: round; stroke-linecap: round; }

table { width: 100%; border-collapse: collapse; }
th, td { padding: 6px 0 6px 16px; font-weight: 400; text-align: right; }
td, thead th { white-space: nowrap; }
th:first-child { padding-left: 0; text-align: left; }
tbody tr { border-top: 1px solid var(--border); }
.commits { height: 30px; margin-bottom: 10px; }
td .commits { width: 130px; height: 16px; margin: 0 0 0 auto; }
.sizes { height: 80px; margin-bottom: 10px; fill: var(--teal); }
.deltacommit { --mark: var(--blue); }
.commit { --mark: var(--teal); }
.replacecommit { --mark: var(--amber); }
.commits path { fill: var(--mark); }
.key + .key { margin-left: 12px; }
.key::before { content: ''; display: inline-block; width: 8px; height: 8px; margin-right: 5px; border-radius: 2px; background: var(--mark); }

@media (max-width: 860px) {
  body { padding: 12px; }
  header p { width: 100%; }
  thead { display: none; }
  tbody tr { display: grid; grid-template-columns: repeat(auto-fill, minmax(88px, 1fr)); gap: 4px 10px; padding: 8px 0; }
  tbody th { grid-column: 1 / -1; font-weight: 600; }
  th, td { padding: 0; text-align: left; white-space: normal; }
  td::before { content: attr(data-label); display: block; color: var(--faint); font-size: 11px; }
  td .commits { width: 100%; }
  .diagram { grid-template-columns: 3fr 1.4fr 4fr; }
  .diagram li div { flex-wrap: wrap; padding: 5px 8px; }
}
`;
