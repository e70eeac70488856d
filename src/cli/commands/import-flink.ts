import { importJob, type ImportOptions, type ImportReport } from '../../flink/import.js';
import type { Leftovers } from '../../flink/report.js';
import { oneLine } from '../../text.js';
import { type GlobalOptions, print, stopSignal } from '../environment.js';
import { counted } from '../wording.js';

export async function importFlink(options: GlobalOptions & ImportOptions, ...files: string[]): Promise<void> {
  print(options, await importJob(files, options, stopSignal()), describeImport);
}

function describeImport({ files, tables, streams, changes, dropped, unknown, todo }: ImportReport): string {
  const section = (title: string, items: readonly string[]): string[] =>
    items.length > 0 ? ['', title, ...items.map((item) => `  - ${item}`)] : [];
  const options = (lists: readonly Leftovers[]): string[] => lists.map((it) => `${it.of}: ${it.options.join(', ')}`);
  const lines = [
    `Wrote ${files.join(', ')}, with ${counted(tables.length, 'table')} and ${counted(streams.length, 'stream')}.`,
    ...section('Changed:', changes),
    ...section('Left out, since they only tune Flink:', options(dropped)),
    ...section('Left out and NOT UNDERSTOOD, so check whether they change the result:', options(unknown)),
    ...section('Still to do:', todo),
    '',
    'Then run `lakejoin check`.',
  ];
  return lines.map(oneLine).join('\n');
}
