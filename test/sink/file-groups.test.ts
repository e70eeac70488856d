import { expect, test } from 'vitest';
import { allocate } from '../../src/sink/file-groups.js';

const groups = [
  { number: 1, partition: 'a', fileId: 'old', rows: 4 },
  { number: 2, partition: 'a', fileId: 'newest', rows: 8 },
  { number: 3, partition: 'b', fileId: 'other', rows: 2 },
];

test("new keys fill their partition's newest group, and then a new one", () => {
  const insert = { from: null, partition: 'a', rows: 3 };
  const { placements, changes } = allocate(groups, [insert, insert, insert], 10);
  expect(placements.map(({ home }) => home)).toEqual([2, 4, 4]);
  expect(changes).toMatchObject([
    { fileId: 'newest', isNew: false, inserts: 3 },
    { partition: 'a', isNew: true, inserts: 6 },
  ]);
});

test('a key stays in its group unless its partition changes', () => {
  const moves = [
    { from: 1, partition: 'a', rows: 1 },
    { from: 1, partition: 'b', rows: 2 },
  ];
  const { placements, changes, groups: after } = allocate(groups, moves, 10);
  expect(placements).toEqual([
    { target: 0, leaves: null, home: 1 },
    { target: 1, leaves: 0, home: 3 },
  ]);
  expect(changes).toMatchObject([
    { fileId: 'old', updates: 1, deletes: 2 },
    { fileId: 'other', inserts: 2 },
  ]);
  expect(after.map(({ rows }) => rows)).toEqual([2, 8, 4]);
});

test('a group that was emptied takes no more keys, because compaction may retire it', () => {
  const emptied = allocate(groups, [{ from: 3, partition: null, rows: 2 }], 10).groups;
  const { changes } = allocate(emptied, [{ from: null, partition: 'b', rows: 1 }], 10);
  expect(changes).toEqual([expect.objectContaining({ isNew: true, fileId: expect.not.stringMatching('other') })]);
});
