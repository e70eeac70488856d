import type { DatasetConfig } from '../../config/jobs-config.js';
import type { Attempt } from '../attempt.js';
import { type DatasetFiles, filesToRead } from './dataset-view.js';
import { readSteadily } from './dataset.js';

/** As `readSteadily`, for all the datasets of a query. */
export function withDatasets<Result>(
  attempt: Attempt,
  [dataset, ...others]: readonly DatasetConfig[],
  work: (inputs: DatasetFiles[]) => Promise<Result>,
): Promise<Result> {
  if (!dataset) return work([]);
  return readSteadily(dataset, attempt.interval, async (listing) => {
    const input = await filesToRead(dataset, attempt.interval, listing);
    return withDatasets(attempt, others, (inputs) => work([input, ...inputs]));
  });
}
