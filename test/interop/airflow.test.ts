import { existsSync } from 'node:fs';
import { cp, mkdir, rm, writeFile } from 'node:fs/promises';
import { delimiter, join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Cli, CLI_FILE } from '../../src/demo/cli.js';
import { execute } from '../../src/demo/programs.js';
import { Driver } from '../support/engines/driver.js';
import { pythonPackage } from '../support/engines/install.js';
import { temporaryFolder } from '../support/folder.js';

const EXAMPLE = resolve('examples/preview-stats');
const COMPANIONS = ['apache-airflow-providers-standard==1.23.0', '--no-compile'];

test('Airflow loads the example DAG, whose sensor waits for the day and whose task computes it', async () => {
  const [packages, folder] = await Promise.all([
    pythonPackage('apache-airflow', '3.4.1', COMPANIONS),
    temporaryFolder(),
  ]);
  for (const name of ['lakejoin.yaml', 'sql']) await cp(join(EXAMPLE, name), join(folder, name), { recursive: true });
  await cp('examples/airflow', join(folder, 'dags'), { recursive: true });
  await execute(process.execPath, [join(EXAMPLE, 'generate.mjs'), '4800', '2026-05-28', '1'], { cwd: folder });
  await mkdir(join(folder, 'bin'));
  await writeFile(join(folder, 'bin/lakejoin'), `#!/bin/sh\nexec "$NODE" "$CLI" "$@"`, { mode: 0o755 });
  const airflow = new Driver('airflow_runs.py', packages, [join(folder, 'dags')], {
    ...{ NODE: process.execPath, CLI: CLI_FILE, PATH: [join(folder, 'bin'), process.env.PATH].join(delimiter) },
    LAKEJOIN_CONFIG: join(folder, 'lakejoin.yaml'),
    AIRFLOW_HOME: folder,
    AIRFLOW__CORE__LOAD_EXAMPLES: 'false',
    AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT: '0',
    AIRFLOW__METRICS__OTEL_ON: 'false',
    AIRFLOW__TRACES__OTEL_ON: 'false',
    SCARF_ANALYTICS: 'false',
  });
  onTestFinished(() => airflow.close());
  const dag = 'preview_stats';

  expect(await airflow.call('load', {})).toEqual({
    errors: {},
    dags: { [dag]: { wait_for_requests: ['compute'], compute: [] } },
  });

  const lastHour = join(folder, 'raw/webrequest/webrequest_source=text/year=2026/month=5/day=28/hour=23/_SUCCESS');
  await rm(lastHour);
  expect(await airflow.call('poke', { dag, task: 'wait_for_requests', start: '2026-05-28T00:00Z' })).toBe(false);
  await writeFile(lastHour, '');

  const run = (after: string, table: string) =>
    airflow.call('run', { dag, after, conf: { set: { destination_table: table } } });
  expect(await run('2026-05-29T00:00Z', 'scratch')).toEqual({ wait_for_requests: 'success', compute: 'success' });
  const days = await new Cli(folder, process.env).run(
    'query',
    '--format=csv',
    'select distinct month, day from scratch',
  );
  expect(days.trim().split(/\r?\n/)).toEqual(['month,day', '5,28']);

  // A shell would write to the table `other`, and make the file.
  const marker = join(folder, 'marker');
  expect(await run('2026-05-29T01:00Z', `other$(touch ${marker})`)).toMatchObject({ compute: 'failed' });
  expect(existsSync(marker)).toBe(false);
});
