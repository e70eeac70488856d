/** Each release is built from the repository's history, with the dependencies that it had. */
import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { SHOP_TABLE, shopTables } from '../../src/demo/shop.js';
import { installOnce } from '../support/engines/install.js';
import { expectSameRows, TestPipeline } from '../support/pipeline.js';
import { ROOT, shell, TSC } from './shell.js';

const RELEASES = {
  '0.1.0': '0b67f1f464b2c17dd1457f07aa150cea1b1ad535',
  '0.2.0': '8134ec886ed95d74c08bbf49269e87aaeba2b953',
};

const TABLES = {
  ...shopTables(),
  customers: {},
  totals: {
    query: 'select customer_id, count(*) as n, sum(order_value) as total from orders group by 1',
    key: ['customer_id'],
  },
};

/** Gives the release's command. */
async function build(commit: string): Promise<string> {
  const installed = await installOnce(`release-${commit}`, async (folder) => {
    const [archive, run] = [join(folder, 'source.tar'), shell(folder)];
    const files = ['package.json', 'package-lock.json', 'tsconfig.json', 'src'];
    await shell(ROOT)('git', 'archive', `--output=${archive}`, commit, ...files).catch((cause) => {
      throw new Error(`This test needs the commit ${commit}. In a shallow clone, run: git fetch --unshallow`, {
        cause,
      });
    });
    await run('tar', '-xf', archive);
    await rm(archive);
    await run('npm', 'ci', '--omit=dev', '--ignore-scripts');
    await run(process.execPath, TSC, '--noCheck', '--typeRoots', join(ROOT, 'node_modules', '@types'));
  });
  return join(installed, 'dist', 'cli', 'main.js');
}

test.each(Object.entries(RELEASES))(
  'what release %s stored opens whole, and resumes without a snapshot',
  async (_, commit) => {
    const command = await build(commit);
    const rig = await TestPipeline.create({ tables: TABLES });
    const release = (...args: string[]) => shell(rig.folder)(process.execPath, command, ...args);
    const expectAllEqual = () => Promise.all(Object.keys(TABLES).map((table) => rig.expectEqual(table)));
    await release('run', '--once');
    await rig.sql(
      "insert into orders values (4, 42, 1), (5, 9, 3); update customers set state = 'TX' where customer_id = 1",
    );
    await release('run', '--once');
    await release('compact');
    await rig.sql(
      "delete from orders where order_id = 2; update customers set name = 'Caroline' where customer_id = 3",
    );
    await release('run', '--once');
    expect(existsSync(join(rig.stateFolder, 'state.duckdb'))).toBe(true);
    expect((await rig.files()).some((file) => file.includes('.log.'))).toBe(true);

    expect(await expectAllEqual()).toEqual([4, 3, 2]);

    const [stored, instants] = [await rig.query(`from ${SHOP_TABLE}`), await rig.instants()];
    // The join needs the old mirrors, and the unchanged order the old digests, or it would count as an update.
    const log = await rig.sync(`
      insert into orders values (6, 5, 2);
      update customers set city = 'Dallas' where customer_id = 1;
      update orders set order_value = order_value where order_id = 3;
      delete from orders where order_id = 5`);
    const lines = log
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(lines.map(({ msg }) => msg)).not.toContain('Taking a snapshot');
    expect(lines.find(({ msg }) => msg === 'Checkpoint').tables[SHOP_TABLE]).toEqual({
      inserts: 1,
      updates: 2,
      deletes: 1,
    });
    expect(await expectAllEqual()).toEqual([4, 3, 3]);
    expectSameRows(await rig.query(`from ${SHOP_TABLE}`, `--as-of=${instants.at(-1)}`), stored);
    await rig.run('verify');
  },
  600_000,
);
