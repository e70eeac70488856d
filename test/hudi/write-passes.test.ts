import fc from 'fast-check';
import { expect, test } from 'vitest';
import { planPasses } from '../../src/hudi/write-passes.js';

test('every target with rows is in exactly one pass, in order', () => {
  const rowCounts = fc.array(fc.oneof(fc.constant(0), fc.nat(3000), fc.nat(1e6)), { maxLength: 200 });
  fc.assert(
    fc.property(rowCounts, fc.nat(100_000), (counts, rowBytes) => {
      const passes = planPasses(counts, rowBytes, 3e8);
      expect(passes.flat().sort((a, b) => a - b)).toEqual([...counts.keys()].filter((it) => counts[it] > 0));
      for (const pass of passes) expect(pass).toEqual(pass.toSorted((a, b) => a - b));
    }),
    { seed: 1 },
  );
});

test('a large file is written alone, and small ones together up to a limit', () => {
  expect(planPasses([10, 1e6, 0, 10], 50, 1e8)).toEqual([[0, 3], [1]]);
  expect(planPasses([10, 1e6, 0, 10], 50, 3e8)).toEqual([[0, 1, 3]]);
  expect(planPasses(Array(20).fill(30), 100_000, 3e8).map((pass) => pass.length)).toEqual([10, 10]);
});
