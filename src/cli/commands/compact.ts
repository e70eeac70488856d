import type { CompactionReport } from '../../pipeline/maintenance.js';
import { createTopicContext } from '../../topic-tables/context.js';
import { chooseTables, type GlobalOptions, print, withContext } from '../environment.js';
import { counted } from '../wording.js';

export function compact(options: GlobalOptions & { dryRun?: boolean; purge?: boolean }, table?: string): Promise<void> {
  return withContext(options, async (context) => {
    const request = {
      kind: 'compact',
      tables: chooseTables(context.config, table),
      purge: options.purge ?? false,
    } as const;
    const { compactTables } = await import('../../compact.js');
    const { previewCompaction } = await import('../../pipeline/maintenance.js');
    const reports = await (options.dryRun
      ? previewCompaction(context, request)
      : compactTables({ ...context, postgres: context, topics: createTopicContext(context) }, request));
    const dryRun = options.dryRun ?? false;
    const describe = (name: string): string => {
      const report = reports.find((it) => it.table === name);
      return report ? describeCompaction(report, dryRun) : `${name}: not in storage yet.`;
    };
    print(options, { dryRun, tables: reports }, () => request.tables.map(describe).join('\n'));
  });
}

function describeCompaction({ table, groups, logs, bytes, deletedFiles }: CompactionReport, isPlan: boolean): string {
  const [merged, deleted] = isPlan ? ['would merge', 'would delete'] : ['merged', 'deleted'];
  const size = `${(bytes / 1e6).toFixed(1)} MB`;
  const merging =
    logs > 0 ? `${merged} ${counted(logs, 'log')} in ${counted(groups, 'file group')} (${size})` : 'no logs to merge';
  return `${table}: ${merging}; ${deleted} ${counted(deletedFiles, 'old file')}.`;
}
