import { readsTopic } from '../../config/tables.js';
import { LakejoinError } from '../../errors.js';
import type { RowCounts } from '../../pipeline/events.js';
import type { Verdict } from '../../pipeline/verify.js';
import type { Difference } from '../../sink/compare.js';
import { chooseIngested, type GlobalOptions, withContext } from '../environment.js';
import { counted } from '../wording.js';
import { describeResync } from './resync.js';

interface Outcome {
  readonly equal: boolean;
  readonly behind: string | null;
  readonly tables: readonly (Verdict & { readonly equal: boolean })[];
  readonly repaired?: Readonly<Record<string, RowCounts>>;
}

export function verify(options: GlobalOptions & { repair?: boolean }, table?: string): Promise<void> {
  return withContext(options, async (context) => {
    const { isEqual, verify } = await import('../../pipeline/verify.js');
    const { perform } = await import('../../pipeline/requests.js');
    // A repair takes a while, so people are told of each step. JSON comes as one object at the end.
    const say = (line: string): void => (options.json ? undefined : console.log(line));
    const chosen = chooseIngested(context.config, table, 'verify');
    const names = chosen.filter((name) => !readsTopic(context.config, name));
    if (names.length === 0) {
      const message = '`verify` compares tables with Postgres, so it does not apply to a table that reads a topic.';
      throw new LakejoinError('config', message, '`lakejoin check` compares its offsets with the topic.');
    }
    for (const name of chosen) if (!names.includes(name)) say(`${name}: not verified, because it reads a topic.`);
    const check = async (): Promise<Outcome> => {
      const { verdicts, behind } = await verify(context, names);
      for (const verdict of verdicts) say(describeVerdict(verdict, isEqual(verdict)));
      const equal = verdicts.every(isEqual);
      if (!equal && behind) say(`The lake may only be behind. It could not catch up first, because ${behind}.`);
      return { equal, behind: behind ?? null, tables: verdicts.map((it) => ({ ...it, equal: isEqual(it) })) };
    };
    let outcome = await check();
    if (!outcome.equal && options.repair) {
      const repaired = await perform(context, { kind: 'resync', newSource: false }, (it) => it);
      say(describeResync(repaired));
      outcome = { ...(await check()), repaired };
    } else if (!outcome.equal) {
      say('Run `lakejoin verify --repair` to put it right.');
    }
    if (options.json) console.log(JSON.stringify(outcome));
    if (!outcome.equal) process.exitCode = 1;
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
