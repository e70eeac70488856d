import type { Sample } from '../engine.js';
import { JobRig } from '../jobs/rig.js';
import { sparkSqlCommand, warmSparkSession } from '../jobs/spark.js';
import type { Lab } from '../lab.js';
import { atLeast, atMost, compare, judge, judgeMemory, rateRatio, sideOf, type Verdict } from '../verdict.js';

/** One day of the preview-stats example, from Parquet on MinIO to its committed partition. */
export async function job(lab: Lab): Promise<Verdict[]> {
  const { requests, memoryMb, runs, peerRuns } = lab.options;
  const rig = await JobRig.start(requests, lab.defer);
  const contender = (name: string, runs: number, run: () => Promise<Sample>) => ({
    name,
    runs,
    run: async () => ({ job: await run() }),
  });
  let session: ReturnType<typeof warmSparkSession> | undefined;
  const sparks = [
    contender('spark-sql', peerRuns, () => sparkSqlCommand(rig)),
    contender('spark-warm', peerRuns, async () => (await (session ??= warmSparkSession(rig, lab.defer)))()),
  ];
  const trials = await lab.compete('Job', { workload: 'preview-stats', orders: requests, memoryMb }, [
    contender('lakejoin', runs, () => rig.backfill(memoryMb)),
    contender('watched', 1, () => rig.backfillWatched(memoryMb)),
    ...(lab.has('spark') ? sparks : []),
  ]);
  const side = (name: string) => sideOf(trials, name, 'job');
  return [
    ...sparks.flatMap(({ name }) => compare('Job: rate', side('lakejoin'), side(name), rateRatio, atLeast(3))),
    ...judge("Job: reads of other days' files", side('watched'), (it) => it.strayReads!, atMost(0, '')),
    ...judgeMemory('Job', side('lakejoin')),
  ];
}
