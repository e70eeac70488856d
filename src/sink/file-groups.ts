import type { GroupChange } from '../hudi/delta-commit.js';
import { type FileGroupId, newFileId } from '../hudi/file-names.js';

export interface FileGroupState extends FileGroupId {
  /** What the key index calls it. Within a partition, the highest takes new keys. */
  readonly number: number;
  readonly rows: number;
}

/** Changed rows that were in one group, or in none, and now belong in one partition, or in none. */
export interface Move {
  readonly from: number | null;
  readonly partition: string | null;
  readonly rows: number;
}

/** Where the rows of a move go. `target` and `leaves` index into the commit's groups, and `home` is a group's number. */
export interface Placement {
  readonly target: number | null;
  readonly leaves: number | null;
  readonly home: number | null;
}

export interface Allocation {
  /** One for each move. */
  readonly placements: readonly Placement[];
  readonly changes: readonly GroupChange[];
  /** Without those that are now empty, which compaction retires. */
  readonly groups: FileGroupState[];
}

type Mutable<Type> = { -readonly [Key in keyof Type]: Type[Key] };

/** A key stays in its group while its partition does. Others fill their partition's newest group up to `capacity` rows. */
export function allocate(before: readonly FileGroupState[], moves: readonly Move[], capacity: number): Allocation {
  const groups = new Map(before.map((group): [number, Mutable<FileGroupState>] => [group.number, { ...group }]));
  const newest = new Map([...groups.values()].sort((a, b) => a.number - b.number).map((it) => [it.partition, it]));
  const firstNew = before.reduce((highest, { number }) => Math.max(highest, number), 0) + 1;
  let next = firstNew;
  const changes: Mutable<GroupChange>[] = [];
  const indexes = new Map<number, number>();

  const count = (group: Mutable<FileGroupState>, kind: 'inserts' | 'updates' | 'deletes', rows: number): number => {
    const { number, partition, fileId } = group;
    if (!indexes.has(number)) {
      indexes.set(number, changes.length);
      changes.push({ partition, fileId, isNew: number >= firstNew, inserts: 0, updates: 0, deletes: 0 });
    }
    changes[indexes.get(number)!]![kind] += rows;
    group.rows += { inserts: rows, updates: 0, deletes: -rows }[kind];
    return indexes.get(number)!;
  };
  const withRoom = (partition: string): Mutable<FileGroupState> => {
    const last = newest.get(partition);
    if (last && last.rows < capacity) return last;
    const group = { number: next++, partition, fileId: newFileId(), rows: 0 };
    groups.set(group.number, group);
    newest.set(partition, group);
    return group;
  };

  const placements = moves.map(({ from, partition, rows }): Placement => {
    const old = from === null ? undefined : groups.get(from)!;
    if (old?.partition === partition) return { target: count(old, 'updates', rows), leaves: null, home: from };
    const leaves = old ? count(old, 'deletes', rows) : null;
    if (partition === null) return { target: null, leaves, home: null };
    const home = withRoom(partition);
    return { target: count(home, 'inserts', rows), leaves, home: home.number };
  });
  return { placements, changes, groups: [...groups.values()].filter(({ rows }) => rows > 0) };
}
