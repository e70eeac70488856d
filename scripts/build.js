/** Brings dist/ in line with src/. Arguments go to tsc. It is JavaScript, since it runs before anything is built. */
import { spawnSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';

const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
const { status } = spawnSync(process.execPath, [tsc, ...process.argv.slice(2)], { stdio: 'inherit' });
if (status !== 0) process.exit(status ?? 1);

// tsc leaves what it made of a source that is gone, which would be packed.
for (const file of readdirSync('dist', { recursive: true })) {
  const source = file.replace(/\.(js|js\.map|d\.ts)$/, '.ts');
  const isCurrent = file === '.tsbuildinfo' || [source, file].some((name) => existsSync(join('src', name)));
  if (!isCurrent) rmSync(join('dist', file), { recursive: true, force: true });
}
chmodSync('dist/cli/main.js', 0o755);
