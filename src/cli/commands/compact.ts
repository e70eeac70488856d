import type { CompactionReport } from '../../pipeline/maintenance.js';
import { chooseTables, type GlobalOptions, withContext } from '../environment.js';
import { counted } from '../wording.js';

export function compact(options: GlobalOptions & { dryRun?: boolean; purge?: boolean }, table?: string): Promise<void> {
  return withContext(options, async (context) => {
    const request = {
      kind: 'compact',
      tables: chooseTables(context.config, table),
      purge: options.purge ?? false,
    } as const;
    const { perform } = await import('../../pipeline/requests.js');
    const { previewCompaction } = await import('../../pipeline/maintenance.js');
    const reports = await (options.dryRun
      ? previewCompaction(context, request)
      : perform(context, request, (it) => it));
    for (const name of request.tables) {
      const report = reports.find((it) => it.table === name);
      console.log(report ? describeCompaction(report, options.dryRun ?? false) : `${name}: not in storage yet.`);
    }
  });
}

function describeCompaction({ table, groups, logs, bytes, deletedFiles }: CompactionReport, isPlan: boolean): string {
  const [merged, deleted] = isPlan ? ['would merge', 'would delete'] : ['merged', 'deleted'];
  const size = `${(bytes / 1e6).toFixed(1)} MB`;
  const merging =
    logs > 0 ? `${merged} ${counted(logs, 'log')} in ${counted(groups, 'file group')} (${size})` : 'no logs to merge';
  return `${table}: ${merging}; ${deleted} ${counted(deletedFiles, 'old file')}.`;
}
