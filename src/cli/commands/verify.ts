import type { Verdict } from '../../pipeline/verify.js';
import type { Difference } from '../../sink/compare.js';
import { chooseTables, type GlobalOptions, withContext } from '../environment.js';
import { counted } from '../wording.js';
import { describeResync } from './resync.js';

export function verify(options: GlobalOptions & { repair?: boolean }, table?: string): Promise<void> {
  return withContext(options, async (context) => {
    const { isEqual, verify } = await import('../../pipeline/verify.js');
    const { perform } = await import('../../pipeline/requests.js');
    const check = async (): Promise<boolean> => {
      const { verdicts, behind } = await verify(context, chooseTables(context.config, table));
      for (const verdict of verdicts) console.log(describeVerdict(verdict, isEqual(verdict)));
      const allEqual = verdicts.every(isEqual);
      if (!allEqual && behind)
        console.log(`The lake may only be behind. It could not catch up first, because ${behind}.`);
      return allEqual;
    };
    if (await check()) return;
    if (options.repair) {
      console.log(await perform(context, { kind: 'resync', newSource: false }, describeResync));
      if (await check()) return;
    } else {
      console.log('Run `lakejoin verify --repair` to put it right.');
    }
    process.exitCode = 1;
  });
}

function describeVerdict(
  { table, instant, rows, kept, problems, missing, stray, altered }: Verdict,
  isEqual: boolean,
): string {
  const counts = [counted(rows, 'row'), ...(kept === undefined ? [] : [counted(kept, 'kept row')])].join(' and ');
  if (isEqual) return `${table}: equal to Postgres at instant ${instant} (${counts}).`;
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
