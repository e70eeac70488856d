import { type Scenario, scenarioOf, type Sizes } from './catalog.js';
import type { Shape } from './shaped.js';

interface Case extends Shape {
  /** Times the usual number of orders and of changes. */
  readonly scale?: number;
  readonly addedToSeed?: number;
  readonly delayMs?: number;
}

const SHARE_OF_ORDERS = 1 / 10;
const SHARE_OF_CHANGES = 1 / 20;

/** How each case differs from `plain`. */
const DIFFERENCES = {
  plain: {},
  seed: { addedToSeed: 1 },
  small: { scale: 1 / 50 },
  large: { scale: 4 },
  bigint: { key: 'bigint' },
  text: { key: 'text' },
  uuid: { key: 'uuid' },
  composite: { key: 'composite' },
  partitions: { partitions: 2000 },
  tables: { tables: 100, partitions: 2 },
  'single-row': { commitsEachRow: true },
  delay: { delayMs: 30 },
  'delayed-tables': { tables: 100, partitions: 2, delayMs: 30 },
} satisfies Record<string, Case>;

export type CaseName = keyof typeof DIFFERENCES;
export const CASES = Object.keys(DIFFERENCES) as CaseName[];

export function scenarioOfCase(name: CaseName, sizes: Sizes): Scenario {
  const { scale = 1, addedToSeed = 0, delayMs, ...shape }: Case = DIFFERENCES[name];
  const scenario = scenarioOf('shop', {
    ...sizes,
    orders: Math.max(Math.ceil(sizes.orders * SHARE_OF_ORDERS * scale), 100),
    changes: sizes.changes * SHARE_OF_CHANGES * scale,
    seed: sizes.seed + addedToSeed,
  });
  return { ...scenario, label: name, shape, delayMs };
}
