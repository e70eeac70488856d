import type { Defer } from '../src/demo/interruptible.js';
import type { Sample } from './engine.js';
import type { Options, PeerName } from './options.js';
import { Flink } from './peers/flink.js';
import type { FlinkName } from './peers/install.js';
import { Rig } from './rig.js';
import { StreamRig } from './streams/rig.js';
import { type Scenario, scenarioOf, type WorkloadName } from './workloads/catalog.js';

/** What one run measured, by the name of each step. */
export type Steps = Readonly<Partial<Record<string, Sample>>>;

/** What a report tells of a scenario. The `orders` of a stream are its events, and those of a job its rows. */
export type Setting = Pick<Scenario, 'label' | 'orders' | 'memoryMb'> & { readonly workload: string };

export interface Contender<Ground = Rig> {
  readonly name: string;
  readonly runs: number;
  /** Must check every table and topic that it makes. */
  run(rig: Ground): Promise<Steps>;
}

/** The runs of one contender. After a failure none of them counts. */
export interface Trial {
  readonly title: string;
  readonly scenario: Setting;
  readonly contender: string;
  readonly runs: Steps[];
  failure?: string;
}

const FLINK_BASE_HEAP_MB = 1000;
/** About twice the live heap. */
const FLINK_HEAP_MB_PER_ORDER = { narrow: 0.0025, wide: 0.007 };

/** Runs trials, and keeps them, so that rows which need the same trial share it. */
export class Lab {
  readonly #trials = new Map<string, Trial>();
  #streamRig: Promise<StreamRig> | undefined;

  constructor(
    readonly options: Options,
    readonly interrupted: AbortSignal,
    readonly defer: Defer,
  ) {}

  get trials(): Trial[] {
    return [...this.#trials.values()];
  }

  /** Those of these workloads that the options allow. */
  scenarios(workloads: readonly WorkloadName[], overrides: Partial<Scenario> = {}): Scenario[] {
    return workloads
      .filter((name) => this.options.workloads.includes(name))
      .map((name) => ({ ...scenarioOf(name, this.options), ...overrides }));
  }

  has(peer: PeerName): boolean {
    return this.options.peers.includes(peer);
  }

  /** A contender for each checkpoint interval, or none if the options leave that Flink out. */
  flinks(name: FlinkName, intervals: readonly number[], run: (flink: Flink, rig: Rig) => Promise<Steps>): Contender[] {
    if (!this.has(name)) return [];
    return (name === 'flink' ? [...new Set(intervals)] : [undefined]).map((checkpointSeconds) => ({
      name: checkpointSeconds ? `${name} ${checkpointSeconds}s` : name,
      runs: this.options.peerRuns,
      run: (rig) => run(new Flink(rig, name, { checkpointSeconds, heapMb: this.#heapMb(rig.scenario) }), rig),
    }));
  }

  /** The stream rows share one broker. */
  streamRig(): Promise<StreamRig> {
    return (this.#streamRig ??= StreamRig.start(this.defer, this.interrupted));
  }

  /** As `compete`, and each run has new servers. */
  race(title: string, scenario: Scenario, contenders: readonly Contender[]): Promise<Trial[]> {
    const rigged = contenders.map((it) => ({ ...it, run: () => Rig.use(scenario, this.interrupted, it.run) }));
    return this.compete(title, scenario, rigged);
  }

  /** Runs the contenders by turns, so that a slow spell of the machine hits all. */
  async compete(title: string, scenario: Setting, contenders: readonly Contender<void>[]): Promise<Trial[]> {
    const trials = contenders.map(({ name }) => {
      const key = JSON.stringify([title, scenario, name]);
      if (!this.#trials.has(key)) this.#trials.set(key, { title, scenario, contender: name, runs: [] });
      return this.#trials.get(key)!;
    });
    for (let round = 0; contenders.some(({ runs }) => round < runs); round++) {
      for (const [index, trial] of trials.entries()) {
        const contender = contenders[index]!;
        if (round < contender.runs && trial.runs.length === round && !trial.failure) await this.#run(trial, contender);
      }
    }
    return trials;
  }

  async #run(trial: Trial, contender: Contender<void>): Promise<void> {
    console.error(`${describe(trial)}, run ${trial.runs.length + 1} of ${contender.runs}…`);
    try {
      const steps = await contender.run();
      trial.runs.push(steps);
      for (const [step, sample] of Object.entries(steps)) console.error(`  ${step}: ${sample!.seconds.toFixed(2)} s`);
    } catch (error) {
      this.interrupted.throwIfAborted();
      trial.failure = error instanceof Error ? error.message : String(error);
      console.error(`  failed: ${trial.failure}`);
    }
  }

  #heapMb({ workload, orders }: Scenario): number {
    const perOrder = FLINK_HEAP_MB_PER_ORDER[workload === 'wide' ? 'wide' : 'narrow'];
    return this.options.flinkHeapMb ?? Math.round(FLINK_BASE_HEAP_MB + orders * perOrder);
  }
}

export function describe({ title, scenario, contender }: Trial): string {
  return `${title}, ${describeScenario(scenario)}: ${contender}`;
}

export function describeScenario({ workload, label = workload, orders }: Setting): string {
  return `${label} ${orders.toLocaleString('en-US', { notation: 'compact', maximumSignificantDigits: 4 })}`;
}
