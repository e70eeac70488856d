import { isDeepStrictEqual } from 'node:util';
import { controlPrefix, type Pending, probeKey, readHead } from '../commit/head.js';
import { mapLightly } from '../concurrency.js';
import { LakejoinError } from '../errors.js';
import type { Context, LakeContext } from '../pipeline/context.js';
import type { LakeProgress } from '../pipeline/lake-progress.js';
import { openOwnTable } from '../pipeline/open-table.js';
import type { Claimant } from '../pipeline/ownership.js';
import { probeConditionalWrites } from '../storage/probe.js';
import { describeFolder } from './check-machine.js';
import type { Findings } from './findings.js';

const MOST_ATTEMPTS = 5;

export async function readLake<Progress extends LakeProgress>({
  store,
  origin,
}: LakeContext<Progress>): Promise<{
  pipeline: string | undefined;
  progress: Progress | null;
  pending: Pending | null;
}> {
  const head = (await readHead<Progress>(store, origin.name))?.head;
  return { pipeline: head?.pipeline, progress: head?.progress ?? null, pending: head?.pending ?? null };
}

/** A running service moves the head and then the slot. Work that compares them is repeated if the head has moved. */
export async function atOneHead<Result>(context: Context, work: (lake: Claimant) => Promise<Result>): Promise<Result> {
  for (let lake = await readLake(context), attempt = 1; ; attempt++) {
    const outcome = work(lake);
    await Promise.allSettled([outcome]);
    const before = lake.progress?.position;
    lake = await readLake(context);
    if (lake.progress?.position === before || attempt === MOST_ATTEMPTS) return outcome;
  }
}

export async function checkWrites(
  { store, config }: Pick<LakeContext, 'store' | 'config'>,
  findings: Findings,
): Promise<void> {
  await findings.attempt('storage', async () => {
    const { storage, name } = config;
    if (storage?.kind === 'folder') return findings.pass('storage', await describeFolder(storage.path, 'storage.url'));
    const key = probeKey(name);
    await store.list(controlPrefix(name), { shallow: true });
    // First, so that we write nothing that we could not remove.
    await store.delete([key]);
    await probeConditionalWrites(store, key);
    findings.pass('storage', `${store.url} can be listed, read, written and deleted from, and has conditional writes.`);
  });
}

/** Opens each table as `run` would, which refuses what another pipeline or engine has written. */
export async function checkLake(context: LakeContext, findings: Findings): Promise<void> {
  const { store, origin } = context;
  await findings.attempt('lake', async () => {
    const { progress, pending } = await readLake(context);
    const placed = await mapLightly(pending?.last ?? [], (key) => store.get(key));
    const outcomes = await mapLightly(origin.tables, (name) =>
      openOwnTable(context, progress, name, false).catch((error: unknown) => {
        if (error instanceof LakejoinError) return error;
        throw error;
      }),
    );
    const problems = outcomes.filter((outcome) => outcome instanceof LakejoinError);
    const isSettled = async (): Promise<boolean> =>
      placed.every(Boolean) && isDeepStrictEqual((await readLake(context)).progress?.instants, progress?.instants);
    if (problems.length === 0) findings.pass('lake', "Each table's folder is empty, or as this pipeline left it.");
    else if (await isSettled()) findings.fail('lake', ...problems);
    else findings.pass('lake', 'A commit is being published. Its writer, or the next one, checks the tables.');
  });
}
