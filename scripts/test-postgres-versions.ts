/** Runs the test suite on the oldest and the newest supported Postgres. Arguments go to vitest. */
import { spawnSync } from 'node:child_process';
import { POSTGRES_PACKAGES, postgresOfVersion } from './tools.js';

for (const major of Object.keys(POSTGRES_PACKAGES)) {
  console.log(`\nPostgres ${major}`);
  const env = { ...process.env, LAKEJOIN_PG_BIN: await postgresOfVersion(major) };
  const { status } = spawnSync('npm', ['test', '--', ...process.argv.slice(2)], { stdio: 'inherit', env });
  if (status !== 0) process.exitCode = 1;
}
