import { serve, syncOnce } from '../../serve.js';
import { chooseIngested, type GlobalOptions, withAllDuties } from '../environment.js';

export function run(options: GlobalOptions & { once?: boolean; rebuild?: string[] }): Promise<void> {
  return withAllDuties(options, async (duties) => {
    const rebuild = (options.rebuild ?? []).flatMap((name) => chooseIngested(duties.config, name, 'run --rebuild'));
    await (options.once ? syncOnce : serve)(duties, rebuild).catch((error: unknown) => {
      if (!duties.stop.aborted || error !== duties.stop.reason) throw error;
    });
  });
}
