import { parentPort, workerData } from 'node:worker_threads';
import type { Parcel, Reply } from './checker.js';
import { checkerOf, type Specification } from './checking.js';

const checkAll = checkerOf(workerData as Specification);

parentPort!.on('message', ({ space, ends }: Parcel) => {
  const values = Array.from(ends, (end, index) => {
    const start = index > 0 ? ends[index - 1]! : 0;
    return Buffer.from(space, start, end - start);
  });
  const checked = checkAll(values);
  // A slab that has been sent away has no length here, so the reader begins another.
  const moved = [space, ...checked.slabs, checked.places.buffer, checked.spans.buffer];
  parentPort!.postMessage({ space, checked } satisfies Reply, moved);
});
