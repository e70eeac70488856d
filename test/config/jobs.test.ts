import { expect, test } from 'vitest';
import { ConfigDocument } from '../../src/config/document.js';
import { checkConfig } from '../../src/config/load.js';

const SOUND = `name: shop
source: { postgres: 'postgres://' }
storage: { url: ./lake }
tables: { orders: {} }
datasets:
  visits: { url: ./visits, partitioning: '@daily' }
jobs:
  first:
    schedule: '@daily'
    start: 2026-05-28
    query: select 1
    wait_for: [orders, visits]
    params: { table: sums }
    into: $table
  second:
    schedule: 30 2 * * MON-FRI
    start: 2026-05-28
    query: select 1
    wait_for: [sums]
    into: second
alerts:
  email: { smtp: '\${SMTP_URL}', from: Lake <lake@example.com>, to: a@example.com }
`;

const load = async (text: string) => checkConfig(new ConfigDocument('c.yaml', text), '/etc', {});

test('a job may wait for tables, datasets and the tables of jobs', async () => {
  expect((await load(SOUND)).jobs.map(({ waitFor }) => waitFor)).toEqual([['orders', 'visits'], ['sums']]);
});

test.each([
  ["schedule: '@daily'", 'schedule: @daily', '9: YAML takes no value that starts with @ or * unless it is in quotes'],
  ["schedule: '@daily'", 'schedule: */5 * * * *', '9: YAML takes no value'],
  ["schedule: '@daily'", 'schedule: * * * * *', '9: YAML takes no value'],
  ["partitioning: '@daily'", 'partitioning: @daily', '6: YAML takes no value'],
  ["schedule: '@daily'", "schedule: '@dayly'", '9: jobs.first.schedule is not a known preset'],
  ['30 2 * * MON-FRI', '0 30 2 * * *', '16: jobs.second.schedule is neither a preset nor five cron fields'],
  ['30 2 * * MON-FRI', '2026-05-28T00:00:00', '16: jobs.second.schedule is neither'],
  ['30 2 * * MON-FRI', '61 2 * * *', '16: jobs.second.schedule is not valid (Invalid value for minute: 61)'],
  ['30 2 * * MON-FRI', '0 0 30 2 *', '16: jobs.second.schedule names a day that never comes'],
  ['table: sums', 'table: sums, Day: 1', '13: jobs.first.params.Day is a parameter that the interval sets'],
  ['table: sums', 'table: sums, a-b: 1', '13: jobs.first.params.a-b cannot follow a $'],
  ['into: $table', 'into: $other', '14: jobs.first.into names a parameter that the job does not have'],
  ['table: sums', 'table: ../sums', '14: jobs.first.into is not a name that Hudi accepts'],
  ['into: second', 'into: SUMS', '20: jobs.second.into would write into sums, which the job first writes'],
  ['into: second', 'into: orders', '20: jobs.second.into would write into tables.orders'],
  ['into: second', 'into: first', '8: jobs.first has the name of first, which the job second writes'],
  ['  visits:', '  Orders:', '6: datasets.Orders has the name of tables.orders'],
  ['[orders, visits]', '[orders, visit]', '12: jobs.first.wait_for[1] names no dataset, table or job'],
  [
    '[orders, visits]',
    '[orders, second]',
    '12: jobs.first.wait_for[1] begins a cycle, in which no job could run: first waits for second waits for first',
  ],
  ['[sums]', '[second]', '19: jobs.second.wait_for[0] begins a cycle'],
  ['to: a@example.com', 'to: "a@example.com\\r\\nBcc: b@example.com"', '22: alerts.email.to[0] is not a mail address'],
])('%s as %s is refused at its line', async (sound, wrong, message) => {
  await expect(load(SOUND.replace(sound, () => wrong))).rejects.toThrow(`c.yaml:${message}`);
});
