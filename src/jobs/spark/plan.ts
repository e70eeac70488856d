/** Reads a job's query in Spark's dialect, without Spark. */
import type { Config } from '../../config/config.js';
import type { DatasetConfig, JobConfig } from '../../config/jobs-config.js';
import { tableNames } from '../../config/tables.js';
import { LakejoinError } from '../../errors.js';
import { sameName } from '../../sql/names.js';
import type { Interval } from '../attempt.js';
import type { Params } from '../params.js';
import { type Parameter, parametersOf } from '../sql/parameters.js';
import { constant, flattened, identifier } from './quote.js';
import { tableRefsOf } from './table-refs.js';
import { keywordOf, nameOf, type Token, tokensOf } from './tokens.js';

export interface SparkPlan {
  /** The lake tables that it reads: as the config spells them, or else as the query does. */
  readonly tables: string[];
  readonly datasets: DatasetConfig[];
  /** One query with its parameters bound, without comments or `;`. Its lines are numbered as in the job. */
  readonly sql: string;
}

const PLAIN_NAME = /^\w[\w-]*$/;
const ONE_SELECT = 'Write one SELECT. lakejoin stores its result in the table that `into` names.';

/** Without an interval, its parameters have stand-in values. */
export function planSparkJob(
  config: Config,
  job: JobConfig,
  params: Params,
  interval: Interval = { start: 0, end: 0 },
): SparkPlan {
  const tokens = statementOf(job);
  const parameters = parametersOf(params, interval);
  const parameterOf = ({ text }: Token): Parameter => {
    const found = [...parameters].find(([name]) => sameName(`$${name}`, text))?.[1];
    const names = [...parameters.keys()].map((name) => `$${name}`).join(', ');
    return found ?? refuse(job, `uses ${text}, which is no parameter`, `Declare it under \`params\`, or use ${names}.`);
  };
  const known = [...config.datasets.map(({ name }) => name), ...tableNames(config)];
  const tableOf = (ref: Token): string => {
    const name = ref.kind === 'marker' ? parameterOf(ref).text : nameOf(ref);
    if (PLAIN_NAME.test(name)) return known.find((it) => sameName(it, name)) ?? name;
    return refuse(job, `reads ${JSON.stringify(name)}, which is not the name of a table`, 'Name a table or a dataset.');
  };
  const refs = new Map(tableRefsOf(tokens).map((ref) => [ref, tableOf(ref)]));
  const spell = (token: Token): string => {
    if (token.kind === 'marker')
      return ` ${refs.has(token) ? identifier(refs.get(token)!) : constant(parameterOf(token))} `;
    if (token.kind === 'string') return flattened(token.text) + lineBreaksOf(token);
    return token.kind === 'blank' ? `${lineBreaksOf(token)} ` : token.text;
  };
  const names = [...new Set(refs.values())];
  const datasets = config.datasets.filter(({ name }) => names.includes(name));
  const tables = names.filter((name) => !datasets.some((dataset) => dataset.name === name));
  return { tables, datasets, sql: tokens.map(spell).join('') };
}

/** The tokens of the query's only statement. */
function statementOf(job: JobConfig): Token[] {
  const all = tokensOf(job.query);
  const tokens = all.slice(0, all.findLastIndex(({ kind, text }) => kind !== 'blank' && text !== ';') + 1);
  const code = tokens.filter(({ kind }) => kind !== 'blank');
  const words = code.map(keywordOf);
  if (code.at(-1)?.kind === 'unclosed') refuse(job, 'has a quote or a comment that is never closed', 'Close it.');
  if (words.includes(';')) refuse(job, 'has more than one statement', ONE_SELECT);
  const writes = words.some((word, at) => /^(?:INSERT|MERGE) (?:INTO|OVERWRITE)$/.test(`${word} ${words[at + 1]}`));
  const first = words.find((word) => word !== '(') ?? '';
  if (writes || !/^(?:SELECT|WITH|FROM|VALUES|TABLE)$/.test(first)) refuse(job, 'is not a SELECT', ONE_SELECT);
  if (words.includes('$'))
    refuse(job, 'has a $ that begins no parameter', 'Write a parameter as $name, not as ${name}.');
  if (words.includes('\\')) refuse(job, 'has a backslash outside of a string', 'Remove it.');
  if (code.some(({ kind, text }) => kind === 'quoted' && /[;\r\n]/.test(text))) {
    refuse(job, 'has a ; or a line break in a quoted name, which spark-sql cannot read', 'Use another name.');
  }
  return tokens;
}

function lineBreaksOf({ text }: Token): string {
  return text.replace(/[^\n]/g, '');
}

function refuse(job: JobConfig, fault: string, remedy: string): never {
  const message = `The query of the job ${job.name} ${fault}.`;
  throw new LakejoinError('config', message, remedy, { summary: message });
}
