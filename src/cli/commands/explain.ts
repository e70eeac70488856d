import { readsTopic } from '../../config/tables.js';
import type { Context } from '../../pipeline/context.js';
import { chooseIngested, type GlobalOptions, withContext } from '../environment.js';

export function explain(options: GlobalOptions, table?: string): Promise<void> {
  return withContext(options, async (context) => {
    const names = chooseIngested(context.config, table, 'explain');
    const ofTopics = names.filter((name) => readsTopic(context.config, name));
    const texts = ofTopics.length < names.length ? await explainPlans(context, names) : [];
    if (ofTopics.length > 0) {
      const { explainTopicTables } = await import('../../topic-tables/explain.js');
      texts.push(...(await explainTopicTables(context, ofTopics)));
    }
    console.log(texts.join('\n\n'));
  });
}

async function explainPlans(context: Context, names: readonly string[]): Promise<string[]> {
  const [{ inspect }, { explainPlan }] = await Promise.all([
    import('../../pipeline/inspect.js'),
    import('../../sql/explain.js'),
  ]);
  const outputs = await inspect(context, ({ blueprint }) => blueprint.outputs);
  const chosen = outputs.filter(({ definition }) => names.includes(definition.name));
  return chosen.map(({ definition, plan }) => explainPlan(definition.name, plan));
}
