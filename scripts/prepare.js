/** npm runs this after an install in a clone, before a pack, and in its own clone when it installs from a git URL. */
import { execFileSync, execSync } from 'node:child_process';
import { existsSync, lstatSync, mkdirSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';

const { env } = process;
// The standard output of `npm pack` is the tarball's name.
const quietly = { stdio: ['ignore', 2, 2] };

// A fresh clone has no compiler, and a global install does not bring one.
if (!existsSync('node_modules/typescript')) {
  const here = '--global=false --location=project --prefix=. --dry-run=false';
  execSync(`npm install ${here} --include=dev --no-save --ignore-scripts --no-audit --no-fund`, quietly);
}
// Types are checked by `npm run build`. An install need not wait for that.
execFileSync(process.execPath, ['scripts/build.js', '--noCheck'], quietly);
if (isPackingForGlobalInstall()) restoreInstallFolder();

/** For a git URL npm runs this script twice: under a second npm that prepares the clone, and then to pack the clone. */
function isPackingForGlobalInstall() {
  const isGlobal = env.npm_config_global === 'true' || env.npm_config_location === 'global';
  return isGlobal && /_cacache.tmp.git-clone/.test(process.cwd()) && !env._PACOTE_NO_PREPARE_;
}

/**
 * That second npm inherits --global, so it puts a link to the clone where the package is about to be unpacked, and the
 * install would vanish with the clone. It also deletes what was there. That is why package.json bundles one small
 * dependency: npm unpacks a package with a bundle first, and its other dependencies only afterwards.
 */
function restoreInstallFolder() {
  const folder = join(env.npm_config_global_prefix, 'lib', 'node_modules', env.npm_package_name);
  if (!lstatSync(folder, { throwIfNoEntry: false })?.isSymbolicLink()) return;
  unlinkSync(folder);
  mkdirSync(folder);
}
