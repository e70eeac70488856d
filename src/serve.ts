/** What `lakejoin run` and the library both do. The tables in `rebuild` are replaced at the start. */
import type { Context } from './pipeline/context.js';

/** Runs the whole service, with its HTTP server, until `context.stop` aborts or a failure ends it. */
export async function serve(context: Context, rebuild: readonly string[]): Promise<void> {
  const [{ runService }, { serveHttp }] = await Promise.all([
    import('./pipeline/service.js'),
    import('./http/server.js'),
  ]);
  const stopHttp = context.config.http ? serveHttp(context, context.config.http) : undefined;
  await runService(context, rebuild).finally(stopHttp);
}

/** Brings the lake up to the server's present position, or has the running service do so. */
export async function syncOnce(context: Context, rebuild: readonly string[]): Promise<void> {
  const { perform } = await import('./pipeline/requests.js');
  await perform(context, { kind: 'sync', rebuild }, () => undefined);
}
