/** The input of the job row: the example's web requests, made once and kept in the cache. */
import { createHash } from 'node:crypto';
import { readFile, statfs } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execute } from '../../src/demo/programs.js';
import { installOnce } from '../../test/support/engines/install.js';

export const EXAMPLE = fileURLToPath(new URL('../../examples/preview-stats', import.meta.url));
export const DAY = '2026-05-28';
export const DAY_FOLDER = 'webrequest_source=text/year=2026/month=5/day=28';

const NEIGHBOURS = ['2026-05-27', '2026-05-29'];
/** They are only there to be left alone. */
const NEIGHBOUR_SHARE = 0.02;
/** In the cache, and again in MinIO. */
const DISK_BYTES_PER_ROW = 2 * 50;

/** The dataset's folder, with `rows` rows on the day. */
export async function cachedRequests(rows: number): Promise<string> {
  const generator = join(EXAMPLE, 'generate.mjs');
  const version = createHash('sha256')
    .update(await readFile(generator))
    .digest('hex')
    .slice(0, 8);
  return installOnce(`webrequest-${rows}-${version}`, async (folder) => {
    const { bavail, bsize } = await statfs(folder);
    if (bavail * bsize < rows * DISK_BYTES_PER_ROW) {
      throw new Error(`The job's input needs ${(rows * DISK_BYTES_PER_ROW) / 1e9} GB of disk. Lower --requests.`);
    }
    for (const day of [DAY, ...NEIGHBOURS]) {
      const count = day === DAY ? rows : Math.ceil(rows * NEIGHBOUR_SHARE);
      await execute(process.execPath, [generator, String(count), day, '1', folder]);
    }
  });
}
