import { serve, syncOnce } from '../../serve.js';
import { chooseTables, type GlobalOptions, withContext } from '../environment.js';

export function run(options: GlobalOptions & { once?: boolean; rebuild?: string[] }): Promise<void> {
  return withContext(options, async (context) => {
    const rebuild = (options.rebuild ?? []).flatMap((name) => chooseTables(context.config, name));
    await (options.once ? syncOnce : serve)(context, rebuild).catch((error: unknown) => {
      if (!context.stop.aborted || error !== context.stop.reason) throw error;
    });
  });
}
