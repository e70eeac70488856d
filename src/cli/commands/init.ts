import { initConfig, type InitOptions, type InitReport } from '../../setup/init.js';
import { oneLine } from '../../text.js';
import { type GlobalOptions, print, stopSignal } from '../environment.js';
import { counted } from '../wording.js';

export async function init(options: GlobalOptions & InitOptions): Promise<void> {
  print(options, await initConfig(options, process.env, stopSignal()), describeInit);
}

function describeInit({ file, replicas, joins, omissions, todo }: InitReport): string {
  const lines = [
    `Wrote ${file}, with ${counted(replicas.length, 'replicated table')} and ${counted(joins.length, 'join')}.`,
    ...(omissions.length > 0 ? [`Left out ${counted(omissions.length, 'table')}: the end of the file says why.`] : []),
    ...todo,
    'Next, look it over, and run `lakejoin check`.',
  ];
  return lines.map(oneLine).join('\n');
}
