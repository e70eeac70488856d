import type { RowCounts } from '../pipeline/apply.js';
import type { CompactionReport } from '../pipeline/maintenance.js';
import type { Preview } from '../pipeline/preview.js';
import type { Verdict } from '../pipeline/verify.js';
import type { Difference } from '../sink/compare.js';

export function describeCompaction(
  { table, groups, logs, bytes, deletedFiles }: CompactionReport,
  isPlan: boolean,
): string {
  const [merged, deleted] = isPlan ? ['would merge', 'would delete'] : ['merged', 'deleted'];
  const size = `${(bytes / 1e6).toFixed(1)} MB`;
  const merging =
    logs > 0 ? `${merged} ${counted(logs, 'log')} in ${counted(groups, 'file group')} (${size})` : 'no logs to merge';
  return `${table}: ${merging}; ${deleted} ${counted(deletedFiles, 'old file')}.`;
}

export function describeResync(tables: Readonly<Record<string, RowCounts>>): string {
  const lines = Object.entries(tables).map(
    ([table, { inserts, updates, deletes }]) =>
      `${table}: ${counted(inserts, 'insert')}, ${counted(updates, 'update')}, ${counted(deletes, 'delete')}.`,
  );
  return lines.join('\n') || 'The lake was equal to Postgres already.';
}

export function describeVerdict(
  { table, instant, rows, problems, missing, stray, altered }: Verdict,
  isEqual: boolean,
): string {
  if (isEqual) return `${table}: equal to Postgres at instant ${instant} (${counted(rows, 'row')}).`;
  const describe = ({ count, sampleKeys }: Difference, what: string): string[] =>
    count > 0
      ? [`${counted(count, 'row')} ${what}: ${sampleKeys.join('; ')}${count > sampleKeys.length ? '; …' : ''}`]
      : [];
  const lines = [
    ...problems,
    ...describe(missing, 'missing from the lake'),
    ...describe(stray, 'only in the lake'),
    ...describe(altered, 'with other values'),
  ];
  return [`${table}: differs from Postgres at instant ${instant}.`, ...lines].join('\n  ');
}

export function describePreview({ snapshotReason, tables }: Preview): string {
  const lines = tables.map(({ name, evolution }) => {
    if (!evolution) return `${name}: will be created.`;
    const { added, widened, obstacles } = evolution;
    if (obstacles.length > 0)
      return `${name}: needs \`lakejoin run --rebuild ${name}\`, because ${obstacles.join('; ')}.`;
    const changes = [
      ...added.map((column) => `gains the column ${column}`),
      ...widened.map((column) => `is written again with a wider column ${column}`),
    ];
    return `${name}: ${changes.join('; ') || 'keeps its columns'}.`;
  });
  const next = snapshotReason
    ? `take a snapshot and commit the difference, because ${snapshotReason}`
    : 'resume the stream';
  return [...lines, `The next run will ${next}.`].join('\n');
}

function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;
}
