import { loadConfig } from '../config/load.js';
import type { QueryOptions } from '../query/run.js';
import { chooseTables, type GlobalOptions, withContext } from './environment.js';
import { describeCompaction, describePreview, describeResync, describeVerdict } from './reports.js';

export function run(options: GlobalOptions & { once?: boolean; rebuild?: string[] }): Promise<void> {
  return withContext(options, async (context) => {
    const rebuild = (options.rebuild ?? []).flatMap((name) => chooseTables(context.config, name));
    if (options.once) {
      const { perform } = await import('../pipeline/requests.js');
      return perform(context, { kind: 'sync', rebuild }, () => undefined).catch((error: unknown) => {
        if (error !== context.stop.reason) throw error;
      });
    }
    const [{ runService }, { serveHttp }] = await Promise.all([
      import('../pipeline/service.js'),
      import('../http/server.js'),
    ]);
    const stopHttp = context.config.http ? serveHttp(context, context.config.http) : undefined;
    await runService(context, rebuild).finally(stopHttp);
  });
}

export async function query(options: GlobalOptions & QueryOptions, sql: string): Promise<void> {
  const [config, { runQuery }] = await Promise.all([loadConfig(options.config), import('../query/run.js')]);
  await runQuery(config, sql, options, process.stdout);
}

export function compact(options: GlobalOptions & { dryRun?: boolean; purge?: boolean }, table?: string): Promise<void> {
  return withContext(options, async (context) => {
    const request = {
      kind: 'compact',
      tables: chooseTables(context.config, table),
      purge: options.purge ?? false,
    } as const;
    const { perform } = await import('../pipeline/requests.js');
    const { previewCompaction } = await import('../pipeline/maintenance.js');
    const reports = await (options.dryRun
      ? previewCompaction(context, request)
      : perform(context, request, (it) => it));
    for (const name of request.tables) {
      const report = reports.find((it) => it.table === name);
      console.log(report ? describeCompaction(report, options.dryRun ?? false) : `${name}: not in storage yet.`);
    }
  });
}

export function verify(options: GlobalOptions & { repair?: boolean }, table?: string): Promise<void> {
  return withContext(options, async (context) => {
    const { isEqual, verify } = await import('../pipeline/verify.js');
    const { perform } = await import('../pipeline/requests.js');
    const check = async (): Promise<boolean> => {
      const { verdicts, behind } = await verify(context, chooseTables(context.config, table));
      for (const verdict of verdicts) console.log(describeVerdict(verdict, isEqual(verdict)));
      const allEqual = verdicts.every(isEqual);
      if (!allEqual && behind)
        console.log(`The lake may only be behind. It could not catch up first, because ${behind}.`);
      return allEqual;
    };
    if (await check()) return;
    if (options.repair) {
      console.log(await perform(context, { kind: 'resync', newSource: false }, describeResync));
      if (await check()) return;
    } else {
      console.log('Run `lakejoin verify --repair` to put it right.');
    }
    process.exitCode = 1;
  });
}

export function resync(options: GlobalOptions & { newSource?: boolean }): Promise<void> {
  return withContext(options, async (context) => {
    const { perform } = await import('../pipeline/requests.js');
    console.log(await perform(context, { kind: 'resync', newSource: options.newSource ?? false }, describeResync));
  });
}

export function check(options: GlobalOptions): Promise<void> {
  return withContext(options, async (context) => {
    const preview = await (await import('../pipeline/preview.js')).preview(context);
    console.log(describePreview(preview));
    if (preview.tables.some(({ evolution }) => evolution?.obstacles.length)) process.exitCode = 1;
  });
}

export function explain(options: GlobalOptions, table?: string): Promise<void> {
  return withContext(options, async (context) => {
    const names = chooseTables(context.config, table);
    const [{ inspect }, { explainPlan }] = await Promise.all([
      import('../pipeline/inspect.js'),
      import('../sql/explain.js'),
    ]);
    const outputs = await inspect(context, ({ blueprint }) => blueprint.outputs);
    const chosen = outputs.filter(({ definition }) => names.includes(definition.name));
    console.log(chosen.map(({ definition, plan }) => explainPlan(definition.name, plan)).join('\n\n'));
  });
}

export function teardown(options: GlobalOptions): Promise<void> {
  return withContext(options, async (context) => {
    const found = await (await import('../pipeline/teardown.js')).teardown(context);
    const dropped = Object.entries(found).flatMap(([what, existed]) => (existed ? `the ${what}` : []));
    console.log(
      `${dropped.length > 0 ? `Dropped ${dropped.join(' and ')}` : 'Postgres had nothing to drop'}. The lake is kept.`,
    );
  });
}

export async function demo(): Promise<void> {
  await (await import('../demo/demo.js')).runDemo();
}
