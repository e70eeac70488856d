import type { Preview } from '../../pipeline/preview.js';
import { type GlobalOptions, withContext } from '../environment.js';

export function check(options: GlobalOptions): Promise<void> {
  return withContext(options, async (context) => {
    const preview = await (await import('../../pipeline/preview.js')).preview(context);
    console.log(describePreview(preview));
    if (preview.tables.some(({ evolution }) => evolution?.obstacles.length)) process.exitCode = 1;
  });
}

function describePreview({ snapshotReason, tables }: Preview): string {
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
