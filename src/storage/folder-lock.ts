import { readdir, rename, rmdir, unlink } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ignoring, inFolder, succeeds } from './disk.js';

const BREAK_AFTER_MS = 2000;
const NOT_EMPTY = ['ENOTEMPTY', 'EEXIST'];

/**
 * Moves `draft` onto `target` if `condition` holds, atomically across processes. The draft must have a unique name and
 * be alone in its folder, which is used up.
 *
 * The lock is the folder `<target>.lock`, held by whoever's draft is in it. A folder can be renamed only onto an empty
 * one, so there is one holder. Moving the draft out both commits and releases. A waiter breaks the lock by deleting
 * the draft, which leaves a holder that was merely paused with nothing to commit.
 */
export async function replaceUnderLock(
  draft: string,
  target: string,
  condition: () => Promise<boolean>,
): Promise<'replaced' | 'refused' | 'fenced'> {
  const lock = `${target}.lock`;
  const token = join(lock, basename(draft));
  await acquire(dirname(draft), lock);
  try {
    if (!(await condition())) return 'refused';
    return (await succeeds(['ENOENT'], rename(token, target))) ? 'replaced' : 'fenced';
  } finally {
    await ignoring(['ENOENT'], unlink(token));
    await ignoring(['ENOENT', ...NOT_EMPTY], rmdir(lock));
  }
}

async function acquire(prepared: string, lock: string): Promise<void> {
  let watched: { token: string; since: number } | undefined;
  const take = (): Promise<void> => inFolder(dirname(lock), () => rename(prepared, lock));
  while (!(await succeeds(NOT_EMPTY, take()))) {
    const [token] = (await ignoring(['ENOENT'], readdir(lock))) ?? [];
    if (token === undefined) continue;
    if (token !== watched?.token) watched = { token, since: performance.now() };
    if (performance.now() - watched.since > BREAK_AFTER_MS) await ignoring(['ENOENT'], unlink(join(lock, token)));
    else await sleep(1 + Math.random() * 10);
  }
}
