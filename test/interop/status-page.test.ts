import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { expect, onTestFinished, test } from 'vitest';
import { launchBrowser } from '../../scripts/browser.js';
import { TestPipeline } from '../support/pipeline.js';
import { PATIENT, Watch } from '../support/watch.js';

const ODD_NAME = `<img src=x>&amp;'`;
const MARK = 'Zq7marked';
const TABLES = 100;
const PARTITIONS = 2000;

/** With SCREENSHOTS set to a folder, it also leaves there what it saw. */
async function expectToFit(page: Page, name: string): Promise<void> {
  const backgrounds = new Set<unknown>();
  for (const [width, colorScheme] of [
    [1200, 'light'],
    [360, 'dark'],
  ] as const) {
    await page.setViewportSize({ width, height: 1100 });
    await page.emulateMedia({ colorScheme });
    expect(await page.evaluate('document.documentElement.scrollWidth'), name).toBe(width);
    backgrounds.add(await page.evaluate('getComputedStyle(document.body).backgroundColor'));
    const folder = process.env.SCREENSHOTS;
    if (folder)
      await page.screenshot({
        path: join(folder, `${name}-${colorScheme}.png`),
        fullPage: true,
        clip: { x: 0, y: 0, width, height: 1900 },
      });
  }
  expect(backgrounds.size).toBe(2);
  expect(await page.content()).not.toContain(MARK);
  expect(await page.locator('img, script').count()).toBe(0);
}

test('in a browser the page shows a large pipeline, its standby and its error, and loads nothing else', async () => {
  const small = Array.from({ length: TABLES - 1 }, (_, n) => [
    `table_${n}${n === 1 ? '_long'.repeat(22) : ''}`,
    { from: 'kinds' },
  ]);
  const pipeline = await TestPipeline.create({
    sql: `create table kinds (kind int primary key); insert into kinds values (1);
          create table "${ODD_NAME}" (id int primary key, kind int, part text, "<b>" numeric(5, 2));
          insert into "${ODD_NAME}" select n, 1, '${MARK}' || n % ${PARTITIONS}, 1 from generate_series(1, 5000) n`,
    tables: {
      parted: {
        query: `select id, part, "<b>" as amount from "${ODD_NAME}" join kinds using (kind)`,
        key: ['id'],
        partition_by: ['part'],
      },
      ...Object.fromEntries(small),
    },
  });
  const writer = await Watch.of(pipeline);
  const service = pipeline.start();
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  const complaints: string[] = [];
  page.on('console', (message) => complaints.push(message.text()));
  page.on('request', (request) => request.isNavigationRequest() || complaints.push(request.url()));
  const region = (name: string) => page.getByRole('region', { name, exact: true });

  await writer.reaches('streaming');
  await pipeline.sql(`update "${ODD_NAME}" set "<b>" = 2 where id <= 3`);
  await expect.poll(async () => (await writer.metrics()).lakejoin_source_changes_total, PATIENT).toBe(3);
  await page.goto(writer.url);
  await page.evaluate('scrollTo(0, 900)');
  await page.waitForEvent('load', PATIENT);
  await expect.poll(() => page.evaluate('scrollY'), PATIENT).toBe(900);
  await page.getByRole('link', { name: 'Pause' }).click();
  await page.getByRole('link', { name: 'Resume' }).waitFor();
  expect(await page.locator('meta[http-equiv]').count()).toBe(0);

  expect(await page.getByRole('list', { name: 'Source tables' }).locator('b').allTextContents()).toEqual([
    expect.stringContaining(ODD_NAME),
    'kinds',
  ]);
  expect(await region('Pipeline').locator('path').count()).toBe(9);
  expect(await region('Tables').locator('tbody tr').count()).toBe(TABLES);
  for (const chart of ['Throughput', 'Lag']) {
    expect((await region(chart).locator('.line').first().boundingBox())!.width).toBeGreaterThan(0);
  }
  await expectToFit(page, 'overview');

  await region('Tables').getByRole('link', { name: 'parted' }).click();
  expect(await region('Partitions').textContent()).toMatch(/2,000 by part.*And 1,980 more/s);
  expect(await region('Timeline').locator('tbody code').allTextContents()).toEqual(
    (await pipeline.instants('parted')).toReversed(),
  );
  expect((await region('Table').locator('td').allTextContents()).slice(0, 3)).toEqual(['5,000', '2,000', '2,003']);
  await expectToFit(page, 'table');

  const other = await pipeline.elsewhere();
  const standby = await Watch.of(other);
  const waiting = other.start();
  await standby.reaches('standby');
  await page.goto(`${standby.url}/?paused`);
  expect(await page.locator('main').textContent()).toMatch(/Another process is the writer.*5,099.*kinds/s);
  await expectToFit(page, 'standby');
  await waiting.stop();

  await pipeline.sql(`update "${ODD_NAME}" set "<b>" = 'NaN' where id = 1`);
  await writer.reaches('blocked');
  await page.goto(`${writer.url}/?paused`);
  expect(await page.getByRole('alert').textContent()).toMatch(/<img src=x>.*<b> cannot be stored.*Correct the row/s);
  await expectToFit(page, 'blocked');
  await service.stop('SIGKILL');
  expect(complaints).toEqual([]);
});
