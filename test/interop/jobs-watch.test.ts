import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { launchBrowser } from '../../scripts/browser.js';
import { BY_DAY, daysAgo } from '../jobs/scheduler-rig.js';
import { always, expectAlerts, MINUTES, runPromtool } from '../support/alerts.js';
import { TestPipeline } from '../support/pipeline.js';
import { PATIENT, Watch } from '../support/watch.js';

const DOC = 'Orders by day, for <img src=x> finance.';
const of = (metric: string, values: string) => ({ [`lakejoin_job_${metric}{name="counts"}`]: values });

test("a browser shows each job's doc and runs, and each rule for jobs fires for its own cause alone", async () => {
  const job = {
    ...BY_DAY,
    start: daysAgo(2),
    query: 'select count(*) as n from enriched_orders',
    wait_for: 'enriched_orders',
  };
  const broken = { ...job, query: 'select nope from enriched_orders', start: daysAgo(1), retry_delay: '1h' };
  const jobs = { counts: { ...job, doc: DOC, sla: '6h' }, broken, after: { ...broken, wait_for: 'broken' } };
  const pipeline = await TestPipeline.create({ storage: 'minio', config: { jobs } });
  const watch = await Watch.of(pipeline);
  const service = pipeline.start();
  await expect
    .poll(() => watch.metrics(), PATIENT)
    .toMatchObject({
      'lakejoin_job_attempts_total{name="counts",outcome="done"}': 2,
      'lakejoin_job_attempts_total{name="broken",outcome="failed"}': 1,
      'lakejoin_table_partitions{table="counts"}': 2,
    });

  // It was overdue from the start, and waited for the first load.
  expect(service.output).not.toContain('missed its SLA');

  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  await page.goto(`${watch.url}/?paused=1`);
  expect(await page.getByLabel('The job counts').innerText()).toMatch(new RegExp(`${DOC}.*${daysAgo(1)}\\s+done`, 's'));
  expect(await page.locator('.job .phase').allInnerTexts()).toEqual(['current', 'retrying', 'waiting']);
  for (const width of [1200, 360]) {
    await page.setViewportSize({ width, height: 1100 });
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(width);
    const folder = process.env.SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `jobs-${width}.png`), fullPage: true });
  }

  await runPromtool(['check', 'metrics'], await watch.text('/metrics'));
  const exported = await watch.metrics();
  await expectAlerts(
    'lakejoin-jobs',
    [exported, exported],
    [
      ['a retry that is yet to come', {}, {}, []],
      ['a short catch-up', of('late_intervals', `9+0x4 0+0x${MINUTES}`), {}, []],
      ['a failure', of('failed_intervals', always(1)), {}, ['LakejoinJobFailed']],
      ['an input that does not come', of('late_intervals', always(1)), {}, ['LakejoinJobLate']],
      ['a webhook that is down', of('undelivered_alerts', always(1)), {}, ['LakejoinAlertUndelivered']],
    ],
  );
});
