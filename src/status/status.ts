import type { CopyProgress } from '../pipeline/events.js';
import type { Progress } from '../pipeline/progress.js';
import type { JobStatus } from './jobs.js';
import type { Problem } from './problem.js';
import { type Lag, lagOf, type SlotStatus, type SourceReading } from './source.js';
import type { TableStatus } from './tables.js';

/** What `lakejoin status`, the page and the metrics all tell. What is not known is null. */
export interface Status {
  readonly name: string;
  readonly problem: Problem | null;
  /** Of the load that is under way. */
  readonly copy: CopyProgress | null;
  readonly position: string | null;
  /** ISO 8601. */
  readonly watermark: string | null;
  readonly lag: Lag;
  readonly slot: SlotStatus | null;
  readonly tables: readonly TableStatus[];
  readonly jobs: readonly JobStatus[];
}

export function sourceStatus(
  progress: Progress | null,
  source: SourceReading | undefined,
): Pick<Status, 'position' | 'watermark' | 'lag' | 'slot'> {
  return {
    position: progress?.position ?? null,
    watermark: progress && new Date(progress.watermark / 1000).toISOString(),
    lag: lagOf(progress, source),
    slot: source?.slot ?? null,
  };
}
