import { HotCustomer, HugeTransaction, LargeRows, TenthChanged } from './extremes.js';
import { type Shape, Shaped } from './shaped.js';
import { Rollup, Shop } from './shop.js';
import { Wide } from './wide.js';
import { CHANGES_PER_TRANSACTION, type Workload } from './workload.js';

const STEADY = { shop: Shop, wide: Wide, rollup: Rollup };

/** Each with its orders as a share of the large size. */
const SINGLE = {
  'huge-transaction': { Class: HugeTransaction, share: 0.5 },
  'hot-customer': { Class: HotCustomer, share: 0.3 },
  'large-rows': { Class: LargeRows, share: 0.002 },
  'tenth-changed': { Class: TenthChanged, share: 1 },
};

export type WorkloadName = keyof typeof STEADY | keyof typeof SINGLE;
export const WORKLOADS = Object.keys({ ...STEADY, ...SINGLE }) as WorkloadName[];

/** A workload at a size, and the settings that lakejoin runs it with. */
export interface Scenario {
  readonly workload: WorkloadName;
  readonly orders: number;
  readonly transactions: number;
  readonly seed: number;
  readonly memoryMb: number;
  readonly checkpoint?: string;
  /** For people, in place of the workload's name. */
  readonly label?: string;
  /** Of `shop`. */
  readonly shape?: Shape;
  /** Added to each of lakejoin's storage requests. */
  readonly delayMs?: number | undefined;
}

export type Sizes = Readonly<Record<'orders' | 'largeOrders' | 'changes' | 'seed' | 'memoryMb', number>>;

export function scenarioOf(workload: WorkloadName, { orders, largeOrders, changes, seed, memoryMb }: Sizes): Scenario {
  const size = isSteady(workload)
    ? { orders, transactions: Math.ceil(changes / CHANGES_PER_TRANSACTION) }
    : { orders: Math.ceil(largeOrders * SINGLE[workload].share), transactions: 1 };
  return { workload, ...size, seed, memoryMb };
}

export function createWorkload({ workload, orders, seed, shape }: Scenario): Workload {
  if (shape) return new Shaped(orders, seed, shape);
  return new (isSteady(workload) ? STEADY[workload] : SINGLE[workload].Class)(orders, seed);
}

function isSteady(name: WorkloadName): name is keyof typeof STEADY {
  return name in STEADY;
}
