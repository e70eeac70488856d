import { counted } from '../../cli/wording.js';
import { type Content, markup, type Markup } from './markup.js';
import { card, linkTo, type View } from './view.js';

/** More lines than this are a tangle. Each table's own page has all of its sources. */
const MAX_TABLES = 8;

/** The source tables, and the lake tables that are made from them. */
export function diagram(view: View): Content {
  const { status, monitor, table } = view;
  const ofPostgres = monitor.duties.postgres?.origin.tables ?? [];
  const tables = status.tables.filter(({ name }) => (table ?? name) === name && ofPostgres.includes(name));
  if (tables.length === 0) return null;
  const shown = tables.slice(0, MAX_TABLES);
  const sourcesOf = (name: string): readonly string[] => monitor.sources.get(name) ?? [];
  const sources = [...new Set(shown.flatMap(({ name }) => sourcesOf(name)))];
  const height = (index: number, count: number): string => ((100 * (index + 0.5)) / count).toFixed(2);
  const edges = shown.flatMap(({ name }, index) =>
    sourcesOf(name).map((source) => {
      const [from, to] = [height(sources.indexOf(source), sources.length), height(index, shown.length)];
      return markup`<path d="M0 ${from}C50 ${from} 50 ${to} 100 ${to}"><title>${source} to ${name}</title></path>`;
    }),
  );
  const targets = shown.map(({ name, rows }) =>
    node(
      name,
      markup`<a href="${linkTo({ ...view, table: name })}">${name}</a>`,
      rows !== null && counted(rows, 'row'),
    ),
  );
  const rest =
    tables.length > shown.length && `The first ${shown.length} of ${tables.length} tables. Each has its own page.`;
  return card(
    'Pipeline',
    rest || 'From tables in Postgres to tables in the lake',
    markup`<div class="diagram">
      <ul aria-label="Source tables">${sources.length > 0 ? sources.map((name) => node(name, name, null)) : node('', 'Postgres', 'not read yet')}</ul>
      <div><svg viewBox="0 0 100 100" preserveAspectRatio="none" role="img" aria-label="What each table reads">${edges}</svg></div>
      <ul class="lake" aria-label="Lake tables">${targets}</ul>
    </div>`,
  );
}

function node(title: string, name: Content, note: Content): Markup {
  return markup`<li><div title="${title}"><b>${name}</b><small>${note}</small></div></li>`;
}
