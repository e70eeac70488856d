/** How the command and the page spell what they show. */
import { counted } from '../cli/wording.js';
import { timeOf, type Instant } from '../hudi/instant.js';
import type { CopyProgress } from '../pipeline/events.js';
import type { SlotStatus } from './source.js';
import type { TableFiles } from './tables.js';

export const UNKNOWN = '–';

const BYTE_UNITS = ['B', 'kB', 'MB', 'GB', 'TB', 'PB'];

export function formatCount(count: number | null | undefined): string {
  return count == null ? UNKNOWN : Math.round(count).toLocaleString('en-US');
}

export function formatBytes(bytes: number | null | undefined): string {
  if (bytes == null) return UNKNOWN;
  const rounded = Number(Math.max(bytes, 0).toPrecision(3));
  const power = Math.min(Math.floor(Math.log10(Math.max(rounded, 1)) / 3), BYTE_UNITS.length - 1);
  return `${Number((rounded / 1000 ** power).toPrecision(3))} ${BYTE_UNITS[power]}`;
}

export function formatSeconds(seconds: number | null | undefined): string {
  if (seconds == null) return UNKNOWN;
  if (seconds < 10) return `${Number(Math.max(seconds, 0).toFixed(1))} s`;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

export function formatTime(time: string | number): string {
  return `${new Date(time).toISOString().slice(0, 19).replace('T', ' ')} UTC`;
}

export function formatAge(instant: string | null): string {
  return instant ? `${formatSeconds(Math.floor((Date.now() - timeOf(instant as Instant)) / 1000))} ago` : UNKNOWN;
}

export function describeDebt(files: TableFiles | null): string {
  if (!files) return UNKNOWN;
  const { logs, logBytes, dueGroups } = files;
  if (logs === 0) return 'none';
  const due = dueGroups > 0 ? `, ${counted(dueGroups, 'group')} due` : '';
  return `${counted(logs, 'log')}, ${formatBytes(logBytes)}${due}`;
}

export function describeCopy(copy: CopyProgress | null): string {
  if (!copy) return 'Reading the lake, and waiting for a snapshot of Postgres.';
  const { table, rows, rowsPerSecond, percent, secondsLeft } = copy;
  if (table === null) return `Copied ${counted(rows, 'row')}. Writing the tables.`;
  const share = percent === null ? '' : `, about ${percent} %`;
  const left = secondsLeft === null ? '' : `, ${formatSeconds(secondsLeft)} left`;
  return `Copying ${table}: ${counted(rows, 'row')} so far at ${formatCount(rowsPerSecond)} a second${share}${left}.`;
}

export function describeSlot({ health, active, safeBytes }: SlotStatus): string {
  switch (health) {
    case 'ok':
      return `${active ? 'in use' : 'not in use'}${safeBytes === null ? '' : `, ${formatBytes(safeBytes)} to its limit`}`;
    case 'creating':
      return 'being created';
    case 'at risk':
      return 'past max_slot_wal_keep_size, and about to be lost';
    case 'lost':
      return 'invalidated, so a snapshot is needed';
    case 'missing':
      return 'not on the server';
  }
}
