import type { Head } from '../commit/head.js';
import type { Writer } from '../commit/writer.js';
import type { Phase } from '../host.js';
import type { LakeContext } from '../pipeline/context.js';
import type { CopyProgress } from '../pipeline/events.js';
import type { LakeProgress } from '../pipeline/lake-progress.js';
import { type Problem, problemOf } from './problem.js';

/** The head's `report`. A writer that knows nothing of it carries it along, so each part says how long it holds. */
interface Report {
  /** `phase` and `copy` are those of the lease with this number. */
  readonly epoch: number;
  readonly phase: Phase;
  readonly copy: CopyProgress | null;
  readonly problem: Problem | null;
  /** The problem stands until the lake has moved on from here. */
  readonly stuckAt: string;
}

/** What the lease's holder is doing, if it has said. */
export function writerActivity(head: Head<LakeProgress> | undefined): Pick<Report, 'phase' | 'copy'> | undefined {
  const report = head?.report as Report | undefined;
  return head?.lease && report?.epoch === head.epoch ? report : undefined;
}

/** The last failure of any writer, unless the lake has moved on since. */
export function standingProblem(head: Head<LakeProgress> | undefined): Problem | null {
  const report = head?.report as Report | undefined;
  return report?.stuckAt === placeOf(head?.progress) ? report.problem : null;
}

/** The position would not do: it also moves on the way back to a row that blocks. */
function placeOf(progress: LakeProgress | null | undefined): string {
  return progress ? `${progress.checkpoint} ${progress.watermark}` : '';
}

/** Puts a report into the writes of the head that a writer makes anyway, so it costs no request. */
export class Reporter {
  readonly #onCopy = (copy: CopyProgress): void => void (this.context.activity.copy = copy);
  #failure: Pick<Report, 'problem' | 'stuckAt'>;
  #held: Problem | null = null;

  constructor(
    readonly context: LakeContext,
    readonly writer: Writer<LakeProgress>,
  ) {
    this.#failure = { problem: standingProblem(writer.stored), stuckAt: placeOf(writer.progress) };
    context.events.on('copy', this.#onCopy);
    writer.report = (): Report => {
      const { phase, copy = null } = context.activity;
      return { epoch: writer.epoch, phase, copy, problem: this.#standing(), stuckAt: placeOf(writer.progress) };
    };
  }

  /** The write that frees the lease stores it. */
  fail(error: unknown): void {
    if (error === this.context.stop.reason) return;
    this.#failure = { problem: problemOf(error, this.#standing()), stuckAt: placeOf(this.writer.progress) };
    this.#held = null;
  }

  /** Reports a failure of one table for as long as it lasts, though the others move on. Undefined ends it. */
  hold(error: unknown): void {
    this.#held = error ? problemOf(error, this.#standing()) : null;
  }

  close(): void {
    this.context.events.off('copy', this.#onCopy);
    this.context.activity.copy = undefined;
  }

  #standing(): Problem | null {
    if (this.#held) return this.#held;
    return this.#failure.stuckAt === placeOf(this.writer.progress) ? this.#failure.problem : null;
  }
}
