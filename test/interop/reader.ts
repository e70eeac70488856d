import { expect } from 'vitest';
import type { ReadOptions, Row } from '../support/engines/driver.js';

export interface Reader {
  readonly engine: 'hudi-rs' | 'Hudi 0.15' | 'Hudi 1.2';
  read(url: string, options?: ReadOptions): Promise<Row[]>;
}

const SHOWN_ROWS = 5;

/** Equal but for the order of rows and of columns, and the ordering column, which Postgres does not have. Quick, and brief, for many rows too. */
export function expectSameRows(actual: readonly Row[], expected: readonly Row[]): void {
  const surplus = new Map<string, number>();
  const count = (row: Row, weight: number) => {
    const text = JSON.stringify(
      Object.entries(row)
        .filter(([name]) => name !== 'operation_ts')
        .sort(),
    );
    surplus.set(text, (surplus.get(text) ?? 0) + weight);
  };
  for (const row of actual) count(row, 1);
  for (const row of expected) count(row, -1);
  const sample = (sign: number) =>
    [...surplus]
      .filter(([, copies]) => Math.sign(copies) === sign)
      .slice(0, SHOWN_ROWS)
      .map(([text]) => text);
  expect({ rows: actual.length, missing: sample(-1), extra: sample(1) }).toEqual({
    rows: expected.length,
    missing: [],
    extra: [],
  });
}
