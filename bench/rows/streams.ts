import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import type { Child } from '../../src/demo/child.js';
import type { Sample } from '../engine.js';
import type { Lab, Setting, Trial } from '../lab.js';
import { cpuSecondsOf, familyOf, peakBytesOf, residentBytesOf } from '../measure.js';
import { startFlink } from '../streams/flink.js';
import { type Point, slopePerSecond, steadyPart } from '../streams/rates.js';
import type { Input, Job, StreamRig } from '../streams/rig.js';
import { atLeast, atMost, compare, judge, judgeMemory, rateRatio, sideOf, type Verdict } from '../verdict.js';

const FUNCTION = fileURLToPath(new URL('../streams/slow-function.mjs', import.meta.url));
const BODY = 'The text of a slot, as the API gave it. '.repeat(10);
const DELAY_MS = 20;
const CONCURRENCIES = [16, 256];
/** How long a run with that function takes at best. */
const CALLING_SECONDS = 12;
const STALL_SECONDS = 30;
/** More than the default `memory` could hold. */
const STALL_EVENTS = 500_000;
/** What the API answers before it stalls, and what must be committed after it. */
const ANSWERED = { before: 2000, after: 6000 };

type Process = { readonly child: Child; readonly pid: number };

/** A backlog of events through the example's filter, without a function. */
export async function stream(lab: Lab): Promise<Verdict[]> {
  const { events, memoryMb, runs, peerRuns, flinkHeapMb } = lab.options;
  const rig = await lab.streamRig();
  const input = await rig.fill(events);
  const contender = (name: string, runs: number, start: (job: Job) => Promise<Process>) => ({
    name,
    runs,
    run: async () => ({ stream: await rig.withJob(input, async (job) => steadily(rig, job, await start(job))) }),
  });
  const trials = await lab.compete('Stream', settingOf(lab, input), [
    contender('lakejoin', runs, (job) => rig.lakejoin(job, memoryMb)),
    ...(lab.has('flink-kafka') ? [1, 2] : []).map((parallelism) =>
      contender(`flink-kafka ×${parallelism}`, peerRuns, (job) => startFlink(rig, job, parallelism, flinkHeapMb)),
    ),
  ]);
  await rig.judge.deleteTopic(input.topic);
  const [ours, flink] = [sideOf(trials, 'lakejoin', 'stream'), sideOf(trials, 'flink-kafka', 'stream')];
  return [...compare('Stream: steady rate', ours, flink, rateRatio, atLeast(2)), ...judgeMemory('Stream', ours)];
}

/** The seconds and CPU seconds are those that the whole input would take at the steady rate. */
async function steadily(rig: StreamRig, job: Job, { child, pid }: Process): Promise<Sample> {
  const cpu: Point[] = [];
  const peakBytes = await rig
    .awaitCommitted(job, child, job.input.events, () => child.running && cpu.push([Date.now(), cpuSecondsOf(pid)]))
    .then(() => peakBytesOf(pid))
    .finally(() => child.stop());
  const { fromMs, toMs, sharePerSecond } = steadyPart(await rig.check(job));
  const cores = slopePerSecond(cpu.filter(([timeMs]) => timeMs >= fromMs && timeMs <= toMs));
  const seconds = 1 / sharePerSecond;
  return { seconds, cpuSeconds: cores * seconds, peakBytes, eventsPerSecond: job.input.events / seconds };
}

/** The same with a function that waits, from its first call to the last message. */
export async function streamCalls(lab: Lab): Promise<Verdict[]> {
  const rig = await lab.streamRig();
  const verdicts: Verdict[] = [];
  for (const concurrency of CONCURRENCIES) {
    const allowed = (concurrency * 1000) / DELAY_MS;
    const input = await rig.fill(allowed * CALLING_SECONDS);
    const trials = await alone(lab, `Stream, ${concurrency} calls at once`, input, async (job) => {
      const [fn, env] = [
        { module: FUNCTION, concurrency },
        { BODY, DELAY_MS: String(DELAY_MS) },
      ];
      const { child, pid } = await rig.lakejoin(job, lab.options.memoryMb, fn, env);
      const usage = await rig
        .awaitCommitted(job, child, input.events)
        .then(() => ({ cpuSeconds: sumOver(pid, cpuSecondsOf), peakBytes: sumOver(pid, peakBytesOf) }))
        .finally(() => child.stop());
      const appends = await rig.check(job, BODY);
      const seconds = (appends.at(-1)![0] - Number(/first call at (\d+)/.exec(child.output)![1])) / 1000;
      // Canaries are not counted, as they make no call.
      return { ...usage, seconds, eventsPerSecond: appends.reduce((sum, [, count]) => sum + count, 0) / seconds };
    });
    await rig.judge.deleteTopic(input.topic);
    const measure = `A ${DELAY_MS} ms function, ${concurrency} at once: of the allowed rate`;
    const ours = sideOf(trials, 'lakejoin', 'stream');
    verdicts.push(...judge(measure, ours, (it) => (100 * it.eventsPerSecond!) / allowed, atLeast(80, ' %')));
  }
  return verdicts;
}

/** The API stops answering while a backlog waits, and later answers new requests again. */
export async function streamStall(lab: Lab): Promise<Verdict[]> {
  const rig = await lab.streamRig();
  const input = await rig.fill(STALL_EVENTS);
  const trials = await alone(lab, 'Stream, stalled API', input, async (job) => {
    let [answers, limit] = [0, ANSWERED.before];
    const api = createServer((_, response) => void (answers++ < limit && response.end(BODY))).listen(0, '127.0.0.1');
    await once(api, 'listening');
    const env = { API: `http://127.0.0.1:${(api.address() as AddressInfo).port}` };
    const fn = { module: FUNCTION, concurrency: 256, timeout: '1s' };
    const { child, pid } = await rig.lakejoin(job, lab.options.memoryMb, fn, env);
    let sample: Sample;
    try {
      await child.waitFor('the API stalled', async () => answers > limit);
      sample = await watchMemory(pid, lab.interrupted);
      limit = Infinity;
      await rig.awaitCommitted(job, child, ANSWERED.after);
    } finally {
      await child.stop();
      api.close().closeAllConnections();
    }
    await rig.check(job, BODY);
    return sample;
  });
  await rig.judge.deleteTopic(input.topic);
  const ours = sideOf(trials, 'lakejoin', 'stream');
  return [
    ...judge('Stalled API: growth of memory', ours, (it) => it.memoryGrowth!, atMost(1.1)),
    ...judgeMemory('Stalled API', ours),
  ];
}

async function watchMemory(pid: number, signal: AbortSignal): Promise<Sample> {
  const [start, cpu] = [performance.now(), cpuSecondsOf(pid)];
  const peaks = [0, 0];
  for (let share; (share = (performance.now() - start) / 1000 / STALL_SECONDS) < 1;) {
    const part = share < 1 / 3 ? 0 : 1;
    peaks[part] = Math.max(peaks[part]!, sumOver(pid, residentBytesOf));
    await sleep(100, undefined, { signal });
  }
  const [peakBytes, memoryGrowth] = [Math.max(...peaks), peaks[1]! / peaks[0]!];
  return { seconds: STALL_SECONDS, cpuSeconds: cpuSecondsOf(pid) - cpu, peakBytes, memoryGrowth };
}

async function alone(lab: Lab, title: string, input: Input, work: (job: Job) => Promise<Sample>): Promise<Trial[]> {
  const rig = await lab.streamRig();
  const run = async () => ({ stream: await rig.withJob(input, work) });
  return lab.compete(title, settingOf(lab, input), [{ name: 'lakejoin', runs: lab.options.runs, run }]);
}

function settingOf({ options: { memoryMb } }: Lab, { events }: Input): Setting {
  return { workload: 'wiki', orders: events, memoryMb };
}

/** Over lakejoin and its function's process, which may end at any moment. */
function sumOver(pid: number, figure: (pid: number) => number): number {
  return familyOf(pid).reduce((sum, member) => {
    try {
      return sum + (figure(member) || 0);
    } catch (error) {
      if (member === pid) throw error;
      return sum;
    }
  }, 0);
}
