import { mkdir, writeFile } from 'node:fs/promises';
import { availableParallelism, cpus, totalmem } from 'node:os';
import { dirname, join } from 'node:path';
import { interruptible } from '../src/demo/interruptible.js';
import { postgresBin } from '../src/demo/postgres-programs.js';
import { execute } from '../src/demo/programs.js';
import { offerProfiling } from './keep.js';
import { describe, Lab } from './lab.js';
import { parseOptions, type RowName } from './options.js';
import { formatTable } from './report.js';
import { compact, help, idle, query } from './rows/commands.js';
import { freshness } from './rows/freshness.js';
import { job } from './rows/job.js';
import { commands, shapes } from './rows/shapes.js';
import { stream, streamCalls, streamStall } from './rows/streams.js';
import { catchUp, firstLoad, growth, largeLoad, memory } from './rows/throughput.js';
import type { Verdict } from './verdict.js';

const ROWS: Record<RowName, (lab: Lab) => Promise<Verdict[]>> = {
  load: firstLoad,
  'catch-up': catchUp,
  'large-load': largeLoad,
  freshness,
  growth,
  memory,
  compact,
  query,
  idle,
  help,
  shapes,
  commands,
  stream,
  'stream-calls': streamCalls,
  'stream-stall': streamStall,
  job,
};

const options = parseOptions();

await interruptible(async (defer, interrupted) => {
  const lab = new Lab(options, interrupted, defer);
  if (options.keep) return offerProfiling(lab, defer);

  const machine = await describeMachine();
  const verdicts: Verdict[] = [];
  await mkdir(dirname(options.json), { recursive: true });
  for (const row of options.rows) {
    verdicts.push(...(await ROWS[row](lab)));
    // A long run that is interrupted keeps its finished rows.
    await writeFile(options.json, JSON.stringify({ machine, options, verdicts, trials: lab.trials }, null, 2));
  }

  console.log(
    `\nSeed ${options.seed}, on ${machine}. Costs are lakejoin's / the peer's.\n\n${formatTable(verdicts)}\n`,
  );
  const failures = lab.trials.filter(({ failure }) => failure);
  for (const trial of failures) console.log(`FAILED, and left out: ${describe(trial)}: ${trial.failure}`);
  if (failures.length > 0) process.exitCode = 1;
  else if (lab.trials.length > 0)
    console.log(
      "After every run, the table equalled Postgres's answer, the topic its input's, or a job's result DuckDB's.",
    );
  console.log(`Every run's figures are in ${options.json}.`);
});

async function describeMachine(): Promise<string> {
  const postgres = /\d\S*/.exec((await execute(join(postgresBin(), 'postgres'), ['--version'])).stdout)?.[0];
  const hardware = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  return `${hardware}; Node.js ${process.versions.node}, Postgres ${postgres}, MinIO`;
}
