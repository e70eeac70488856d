import { chooseTables, type GlobalOptions, withContext } from '../environment.js';

export function run(options: GlobalOptions & { once?: boolean; rebuild?: string[] }): Promise<void> {
  return withContext(options, async (context) => {
    const rebuild = (options.rebuild ?? []).flatMap((name) => chooseTables(context.config, name));
    if (options.once) {
      const { perform } = await import('../../pipeline/requests.js');
      return perform(context, { kind: 'sync', rebuild }, () => undefined).catch((error: unknown) => {
        if (error !== context.stop.reason) throw error;
      });
    }
    const [{ runService }, { serveHttp }] = await Promise.all([
      import('../../pipeline/service.js'),
      import('../../http/server.js'),
    ]);
    const stopHttp = context.config.http ? serveHttp(context, context.config.http) : undefined;
    await runService(context, rebuild).finally(stopHttp);
  });
}
