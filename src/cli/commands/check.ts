import { loadConfig } from '../../config/load.js';
import type { Preview } from '../../pipeline/preview.js';
import type { CheckReport } from '../../setup/check.js';
import type { Finding } from '../../setup/findings.js';
import { oneLine } from '../../text.js';
import { type GlobalOptions, print, stopSignal, withAllDuties } from '../environment.js';
import { counted } from '../wording.js';

const MARKS = { ok: 'ok', warning: 'warn', problem: 'FAIL', skipped: 'skip' } as const;
const [MARK_WIDTH, SUBJECT_WIDTH] = [6, 13];

interface CheckOptions extends GlobalOptions {
  readonly sql?: boolean;
  readonly offline?: boolean;
}

export async function check(options: CheckOptions): Promise<void> {
  if (options.offline) {
    const [stop, config] = [stopSignal(), await loadConfig(options.config)];
    return conclude(options, await (await import('../../setup/check-offline.js')).checkOffline(config, stop));
  }
  await withAllDuties(options, async (duties) =>
    conclude(options, await (await import('../../setup/check.js')).checkPipeline(duties)),
  );
}

function conclude(options: CheckOptions, report: CheckReport): void {
  const problems = report.findings.filter(({ status }) => status === 'problem');
  if (options.sql) console.log(scriptFor(problems));
  else print(options, report, (it) => describeReport(it, problems));
  // A script that solves everything is a success, so that it can be piped.
  if (options.sql ? problems.every(({ sql }) => sql?.length) : report.ok) return;
  process.exitCode = problems.some(({ kind }) => kind === 'config') ? 2 : 1;
}

function describeReport({ findings, preview }: CheckReport, problems: readonly Finding[]): string {
  const lines = findings.flatMap(({ status, subject, message, remedy }) => [
    MARKS[status].padEnd(MARK_WIDTH) + subject.padEnd(SUBJECT_WIDTH) + oneLine(message),
    ...(remedy ? [' '.repeat(MARK_WIDTH + SUBJECT_WIDTH) + oneLine(remedy)] : []),
  ]);
  const solvable = problems.filter(({ sql }) => sql?.length).length;
  const hint = solvable > 0 ? ` \`lakejoin check --sql\` prints the statements that solve ${solvable}.` : '';
  const summary = problems.length > 0 && `Found ${counted(problems.length, 'problem')}.${hint}`;
  return [lines.join('\n'), preview && describePreview(preview), summary].filter(Boolean).join('\n\n');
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

/** What no statement solves is there as a comment. */
function scriptFor(problems: readonly Finding[]): string {
  if (problems.length === 0) return '-- There is nothing to run.';
  const written = new Set<string>();
  const blocks = problems.map(({ message, remedy, sql = [] }) => {
    const statements = sql.filter((statement) => !written.has(statement) && written.add(statement));
    const comments = [sql.length > 0 ? message : `NOT SOLVED HERE: ${message}`, remedy!];
    return [...comments.map((text) => `-- ${oneLine(text)}`), ...statements.map((it) => `${it};`)].join('\n');
  });
  // If a table does not get its key, it must not be published.
  const preface =
    "-- Read this, then run it in the pipeline's database as an administrator, with psql -v ON_ERROR_STOP=1.";
  return [preface, ...blocks].join('\n\n');
}
