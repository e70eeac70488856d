import { chooseTables, type GlobalOptions, withContext } from '../environment.js';

export function explain(options: GlobalOptions, table?: string): Promise<void> {
  return withContext(options, async (context) => {
    const names = chooseTables(context.config, table);
    const [{ inspect }, { explainPlan }] = await Promise.all([
      import('../../pipeline/inspect.js'),
      import('../../sql/explain.js'),
    ]);
    const outputs = await inspect(context, ({ blueprint }) => blueprint.outputs);
    const chosen = outputs.filter(({ definition }) => names.includes(definition.name));
    console.log(chosen.map(({ definition, plan }) => explainPlan(definition.name, plan)).join('\n\n'));
  });
}
