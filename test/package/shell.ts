import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execute } from '../../src/demo/programs.js';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const TSC = join(ROOT, 'node_modules', 'typescript', 'bin', 'tsc');

/** What `npm test` tells its children about this checkout. */
const OF_THIS_CHECKOUT = /^(npm_(?!config_)|npm_config_(\w+_)?(prefix|globalconfig)$|NODE(_PATH|_ENV)?$|INIT_CWD$)/;

/** Runs programs as a user's shell would: with `bins` first on its PATH, and with nothing of this checkout. */
export function shell(cwd: string, bins: readonly string[] = [], variables: NodeJS.ProcessEnv = {}) {
  const path = process.env.PATH!.split(delimiter).filter((folder) => !folder.includes('node_modules'));
  const env = {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !OF_THIS_CHECKOUT.test(name))),
    PATH: [...bins, ...path].join(delimiter),
    npm_config_prefer_offline: 'true',
    npm_config_audit: 'false',
    ...variables,
  };
  return (program: string, ...args: string[]) =>
    execute(program, args, { cwd, env, maxBuffer: Infinity }).catch((error) => {
      throw new Error(`${error.message}\n${error.stdout}`);
    });
}
