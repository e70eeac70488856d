import type { PartitionStatus } from '../../status/tables.js';
import { formatBytes, formatCount } from '../../status/wording.js';
import { type Content, markup, type Markup } from './markup.js';
import { card, grid, type View } from './view.js';

const HEADINGS = ['Has the file group', 'Rows', 'File groups', 'Files', 'Logs', 'Size'];
const LISTED_PARTITIONS = 20;
const MAX_BARS = 100;
/** A few partitions get bars, not slabs. */
const MIN_SLOTS = 20;

export function partitions({ monitor, table }: View): Content {
  const lake = monitor.lakeOf(table!)!;
  const all = lake.partitions(table!);
  if (all.length === 0) return null;
  const { partitionBy } = lake.table(table!)!.definition;
  const listed = all.slice(0, LISTED_PARTITIONS);
  const rows = listed.map(({ fileId, rows, groups, files, logs, bytes }) => [
    markup`<code>${fileId.slice(0, 8)}</code>`,
    ...[rows, groups, files, logs].map(formatCount),
    formatBytes(bytes),
  ]);
  const note =
    partitionBy.length === 0
      ? 'The table is not partitioned'
      : `${formatCount(all.length)} by ${partitionBy.join(', ')}, largest first. Their names are row values, and are not shown.`;
  const rest = all.length - listed.length;
  return card('Partitions', note, [
    all.length > 1 && sizes(all),
    grid(HEADINGS, rows),
    rest > 0 &&
      markup`<small>And ${formatCount(rest)} more, of at most ${formatBytes(all[listed.length]!.bytes)} each.</small>`,
  ]);
}

/** Shows skew. With many partitions, a bar is the largest of those that it stands for. */
function sizes(all: readonly PartitionStatus[]): Markup {
  const stride = Math.ceil(all.length / MAX_BARS);
  const drawn = all.filter((_, index) => index % stride === 0);
  const bars = drawn.map(({ bytes }, index) => `M${index} 100v-${((100 * bytes) / all[0]!.bytes).toFixed(1)}h.8V100z`);
  return markup`<svg class="sizes" viewBox="0 0 ${Math.max(drawn.length, MIN_SLOTS)} 100" preserveAspectRatio="none" role="img" aria-label="The sizes of the partitions"><path d="${bars.join('')}"/></svg>`;
}
