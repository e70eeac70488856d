/** Equal steps of time up to now, oldest first. A step that has no value is null. */
export interface Series {
  readonly spanMs: number;
  readonly values: readonly (number | null)[];
}

const MAX_STEPS = 60;
const MIN_SPAN_MS = 60_000;
const LONGEST_SPAN_MS = 3_600_000;
/** With long checkpoints, an hour would show next to nothing. */
const MIN_CHECKPOINTS_KEPT = 30;

/** The recent past of one process, for charts. Times are Unix milliseconds. */
export class History {
  readonly #keptMs: number;
  readonly #batches: { readonly from: number; readonly to: number; readonly changes: number }[] = [];
  readonly #watermarks: { readonly from: number; to: number; readonly watermark: number }[] = [];

  constructor(
    readonly checkpointMs: number,
    readonly startedAt: number,
  ) {
    this.#keptMs = Math.max(LONGEST_SPAN_MS, MIN_CHECKPOINTS_KEPT * checkpointMs);
  }

  /** The changes count as spread over the time since the previous checkpoint. */
  noteCheckpoint(now: number, changes: number): void {
    const from = Math.min(this.#batches.at(-1)?.to ?? Math.max(this.startedAt, now - this.checkpointMs), now - 1);
    this.#batches.push({ from, to: now, changes });
    while (this.#batches[0]!.to < now - this.#keptMs) this.#batches.shift();
  }

  noteWatermark(now: number, watermark: number): void {
    const last = this.#watermarks.at(-1);
    if (last) last.to = now;
    if (last?.watermark !== watermark) this.#watermarks.push({ from: now, to: now, watermark });
    while (this.#watermarks[0]!.to < now - this.#keptMs) this.#watermarks.shift();
  }

  /** Changes a second. */
  throughput(now: number): Series {
    return this.#series(now, this.#batches, (batches, start, end) => {
      const overlaps = batches.map(({ from, to }) => Math.min(to, end) - Math.max(from, start));
      const shares = batches.map(({ from, to, changes }, index) => (changes * overlaps[index]!) / (to - from));
      return (1000 * shares.reduce((a, b) => a + b)) / overlaps.reduce((a, b) => a + b);
    });
  }

  /** The longest lag in each step, in seconds. */
  lag(now: number, clockLeadMs: number): Series {
    return this.#series(now, this.#watermarks, (marks, _, end) =>
      Math.max(0, ...marks.map(({ to, watermark }) => (Math.min(to, end) + clockLeadMs - watermark) / 1000)),
    );
  }

  #series<Span extends { readonly from: number; readonly to: number }>(
    now: number,
    spans: readonly Span[],
    valueOf: (overlapping: readonly Span[], start: number, end: number) => number,
  ): Series {
    const spanMs = Math.min(Math.max(now - this.startedAt, MIN_SPAN_MS), this.#keptMs);
    const values = Array.from({ length: MAX_STEPS }, (_, step) => {
      const start = now - spanMs * (1 - step / MAX_STEPS);
      const end = now - spanMs * (1 - (step + 1) / MAX_STEPS);
      const overlapping = spans.filter(({ from, to }) => from < end && to > start);
      return overlapping.length > 0 ? valueOf(overlapping, start, end) : null;
    });
    return { spanMs, values };
  }
}
