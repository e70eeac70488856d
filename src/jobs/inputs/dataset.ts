import { isDeepStrictEqual } from 'node:util';
import { mapLightly } from '../../concurrency.js';
import type { DatasetConfig } from '../../config/jobs-config.js';
import { LakejoinError } from '../../errors.js';
import { DEFAULT_PARTITION, partitionValues } from '../../hudi/keys.js';
import { openStore } from '../../storage/open.js';
import type { ListedObject, Store } from '../../storage/store.js';
import type { Interval } from '../attempt.js';
import {
  DAY_MS,
  fixedPrefix,
  LAYOUTS,
  partitionStarts,
  spellingsOf,
  startOf,
  timeColumnsOf,
  timeValues,
} from './layout.js';

export interface DatasetFile extends ListedObject {
  /** Of all its partition columns: those of `where`, of time (without padding), and of deeper folders. */
  readonly values: readonly (readonly [column: string, value: string | null])[];
}

export interface DatasetPartition {
  /** Its folder, for messages. */
  readonly label: string;
  /** A prefix under the dataset's URL. If the partition is absent, the plainest that it could have. */
  readonly folder: string;
  readonly isComplete: boolean;
  /** When its `_SUCCESS` was written. */
  readonly completed: number | undefined;
  readonly files: readonly DatasetFile[];
}

export interface DatasetListing {
  readonly partitions: readonly DatasetPartition[];
}

const PARTITIONS_NAMED = 3;

export function datasetUrl({ location }: DatasetConfig): string {
  return location.kind === 'folder' ? location.path : `s3://${location.bucket}/${location.prefix}`.slice(0, -1);
}

/** The partitions that the interval touches, in order of time. It lists no others. */
export function listDataset(dataset: DatasetConfig, interval: Interval): Promise<DatasetListing> {
  return withStore(dataset, (store) => list(store, dataset, interval));
}

/** Says which partitions are not complete, if any. */
export function describeIncomplete({ name }: DatasetConfig, { partitions }: DatasetListing): string | undefined {
  const labels = partitions.filter(({ isComplete }) => !isComplete).map(({ label }) => label);
  if (labels.length === 0) return undefined;
  const more = labels.length > PARTITIONS_NAMED ? ` and ${labels.length - PARTITIONS_NAMED} more partitions` : '';
  return `The dataset ${name} has no _SUCCESS in ${labels.slice(0, PARTITIONS_NAMED).join(', ')}${more}.`;
}

/** Lends the work the interval's files. It fails unless they were complete before the work, and the same after it. */
export function readSteadily<Result>(
  dataset: DatasetConfig,
  interval: Interval,
  work: (listing: DatasetListing) => Promise<Result>,
): Promise<Result> {
  return withStore(dataset, async (store) => {
    const listing = await list(store, dataset, interval);
    const missing = describeIncomplete(dataset, listing);
    if (missing) {
      const remedy = 'Run the job when the dataset is complete. It waits for that if its `wait_for` names the dataset.';
      throw new LakejoinError('unavailable', missing, remedy, {
        summary: `The dataset ${dataset.name} is not complete.`,
      });
    }
    const hasChanged = async (): Promise<boolean> => !isDeepStrictEqual(await list(store, dataset, interval), listing);
    const result = await work(listing).catch(async (error: unknown) => {
      // A rewrite can cause any failure, such as a file that seems damaged.
      throw (await hasChanged().catch(() => false)) ? rewritten(dataset) : error;
    });
    if (await hasChanged()) throw rewritten(dataset);
    return result;
  });
}

export function rewritten({ name }: DatasetConfig): LakejoinError {
  const summary = `The dataset ${name} changed while it was being read.`;
  return new LakejoinError('unavailable', summary, 'Run the job again when its writer is done.', { summary });
}

/** For an interval without any file: another one, as recent as can be found cheaply, which tells the columns. */
export function findSample(dataset: DatasetConfig, { start }: Interval): Promise<DatasetFile> {
  return withStore(dataset, async (store) => {
    const units = dataset.partitioning === '@monthly' ? (['month'] as const) : (['day', 'month'] as const);
    const nearby = units.flatMap((unit) =>
      [0, -1].map((steps) => spellingsOf(dataset, unit, startOf(unit, start, steps))),
    );
    const root = fixedPrefix(dataset);
    for (const prefixes of [...nearby, [root]]) {
      const objects = (await mapLightly(prefixes, (prefix) => store.list(prefix))).flat();
      const [newest] = filesOf(dataset, start, root, objects).sort((a, b) => b.modified - a.modified);
      if (newest) return newest;
    }
    const summary = `The dataset ${dataset.name} has no file in any partition, so its columns are not known.`;
    throw new LakejoinError('unavailable', summary, 'Give it a Parquet file, which needs no row.', { summary });
  });
}

async function withStore<Result>(dataset: DatasetConfig, work: (store: Store) => Promise<Result>): Promise<Result> {
  const store = await openStore(dataset.location);
  return work(store).finally(() => store.close());
}

async function list(store: Store, dataset: DatasetConfig, interval: Interval): Promise<DatasetListing> {
  const { unit } = LAYOUTS[dataset.partitioning];
  const starts = partitionStarts(dataset.partitioning, interval);
  // One request serves all the hours of a whole day.
  const prefixesOf = (time: number): string[] => {
    const day = startOf('day', time, 0);
    const isWholeDay = unit === 'hour' && day >= interval.start && day + DAY_MS <= interval.end;
    return spellingsOf(dataset, isWholeDay ? 'day' : unit, time);
  };
  const prefixes = [...new Set(starts.flatMap(prefixesOf))];
  const listings = new Map(await mapLightly(prefixes, async (prefix) => [prefix, await store.list(prefix)] as const));
  const partitions = starts.map((time) => {
    const objects = prefixesOf(time).flatMap((prefix) => listings.get(prefix)!);
    const spellings = spellingsOf(dataset, unit, time).map((folder) => partitionAt(dataset, time, folder, objects));
    const [found = spellings[0]!, twin] = spellings.filter(({ isComplete, files }) => isComplete || files.length > 0);
    if (!twin) return found;
    throw new LakejoinError(
      'fatal',
      `The dataset ${dataset.name} has one partition in two folders: ${found.label} and ${twin.label}.`,
      'Delete the one that is stale, or move all the files into one.',
      { summary: `The dataset ${dataset.name} has one partition in two folders.` },
    );
  });
  return { partitions };
}

function partitionAt(dataset: DatasetConfig, time: number, folder: string, all: ListedObject[]): DatasetPartition {
  const objects = all.filter(({ key }) => key.startsWith(folder));
  const completed = objects.find(({ key }) => key === `${folder}_SUCCESS`)?.modified;
  const label = folder.slice(fixedPrefix(dataset).length, -1);
  return {
    label,
    folder,
    isComplete: completed !== undefined,
    completed,
    files: filesOf(dataset, time, folder, objects),
  };
}

function filesOf(dataset: DatasetConfig, time: number, folder: string, objects: ListedObject[]): DatasetFile[] {
  const values = timeValues(time);
  return objects.flatMap((object) => {
    const names = object.key.slice(folder.length).split('/');
    // Hive leaves files without a byte for buckets without a row, and EMR for folders.
    if (object.size === 0 || names.some(isHidden)) return [];
    const own = [...dataset.where, ...timeColumnsOf(dataset, object.key).map((it) => [it, values[it]] as const)];
    const deeper = names
      .slice(0, -1)
      .flatMap(partitionValueOf)
      .filter(([column]) => !own.some(([name]) => name.toLowerCase() === column.toLowerCase()));
    return { ...object, values: [...own, ...deeper] };
  });
}

/** As Spark has it: `_source=a` is a partition, and `hadoop fs -put` writes under another name first. */
function isHidden(name: string): boolean {
  return name.startsWith('.') || (name.startsWith('_') && !name.includes('=')) || name.endsWith('._COPYING_');
}

/** None for a plain folder, such as Hive's HIVE_UNION_SUBDIR_1. */
function partitionValueOf(name: string): [string, string | null][] {
  if (name.indexOf('=') < 1) return [];
  const [value] = partitionValues(name);
  return [[name.split('=')[0]!, value === DEFAULT_PARTITION ? null : value!]];
}
