import { describeDebt, formatAge, formatBytes, formatCount } from '../../status/wording.js';
import { type Content, markup } from './markup.js';
import { legend, recentCommits } from './timeline.js';
import { card, grid, linkTo, type View } from './view.js';

const HEADINGS = ['Table', 'Rows', 'Partitions', 'Files', 'Size', 'Compaction debt', 'Last commit', 'Timeline'];
const RECENT_COMMITS = 24;

export function tables(view: View): Content {
  const rows = view.status.tables
    .filter(({ name }) => (view.table ?? name) === name)
    .map(({ name, rows, storage, instant }) => [
      markup`<a href="${linkTo({ ...view, table: name })}">${name}</a>`,
      ...[rows, storage?.partitions, storage?.files].map(formatCount),
      formatBytes(storage?.bytes),
      describeDebt(storage),
      formatAge(instant),
      recentCommits(view.monitor.lakeOf(name)!.table(name), RECENT_COMMITS),
    ]);
  return rows.length > 0 && card(view.table ? 'Table' : 'Tables', legend(), grid(HEADINGS, rows));
}
