import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect } from 'vitest';
import { parse } from 'yaml';
import { promtool } from './engines/install.js';
import { temporaryFolder } from './folder.js';

const RULES = resolve('deploy/alerts.yaml');
export const MINUTES = 40;

/** Series in promtool's notation, which replace what a process really exported. */
type Changes = Record<string, string>;
export type Case = [name: string, writer: Changes | 'gone', standby: Changes | 'gone', firing: string[]];

export const always = (value: number) => `${value}+0x${MINUTES}`;

export async function runPromtool(args: string[], input?: string): Promise<void> {
  const { status, stdout, stderr } = spawnSync(await promtool(), args, { input, encoding: 'utf8' });
  expect(status, stdout + stderr).toBe(0);
}

/** Each alert of a group must fire in some case, and each case must fire just its own. All that is exported is documented. */
export async function expectAlerts(
  group: string,
  [ofWriter, ofStandby]: [Record<string, number>, Record<string, number>],
  cases: Case[],
): Promise<void> {
  const groups: { name: string; rules: { alert: string; expr: string }[] }[] = parse(
    readFileSync(RULES, 'utf8'),
  ).groups;
  const { rules } = groups.find(({ name }) => name === group)!;
  const exported = [...new Set(Object.keys(ofWriter).map((series) => series.split('{')[0]!))];
  expect(exported).toEqual(expect.arrayContaining(rules.flatMap(({ expr }) => expr.match(/lakejoin_\w+/g)!)));
  expect(new Set(cases.flatMap(([, , , firing]) => firing))).toEqual(new Set(rules.map(({ alert }) => alert)));
  const manual = readFileSync('docs/monitoring.md', 'utf8');
  for (const name of [...exported, ...rules.map(({ alert }) => alert)]) expect(manual).toContain(`\`${name}\``);

  const tests = cases.map(([name, writerChanges, standbyChanges, firing]) => ({
    name,
    interval: '1m',
    input_series: [...seriesOf('writer', ofWriter, writerChanges), ...seriesOf('standby', ofStandby, standbyChanges)],
    promql_expr_test: [
      {
        expr: `group by (alertname) (max_over_time(ALERTS{alertstate="firing"}[${MINUTES}m]))`,
        eval_time: `${MINUTES}m`,
        exp_samples: firing.map((alert) => ({ labels: `{alertname="${alert}"}`, value: 1 })),
      },
    ],
  }));
  const file = join(await temporaryFolder(), 'cases.json');
  writeFileSync(file, JSON.stringify({ rule_files: [RULES], tests }));
  await runPromtool(['check', 'rules', RULES]);
  await runPromtool(['test', 'rules', file]);
}

function seriesOf(instance: string, exported: Record<string, number>, changes: Changes | 'gone') {
  // The disk of the machine that runs the tests may be as full as it likes.
  const healthy = { ...exported, lakejoin_state_disk_free_bytes: exported.lakejoin_state_disk_size_bytes! / 2 };
  return Object.entries(healthy).map(([series, value]) => {
    const [name, labels] = series.split(/[{}]/);
    return {
      series: `${name}{job="lakejoin",instance="${instance}",pipeline="shop",${labels ?? ''}}`,
      values: changes === 'gone' ? `${value}+0x5 stale` : (changes[series] ?? always(value)),
    };
  });
}
