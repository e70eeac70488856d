/** Uses the library as a program would, and prints what is left of that in the process. */
import { readdirSync, readlinkSync } from 'node:fs';
import { get } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';

const PORT = process.argv[2];
const signals = [];
const { navigator } = globalThis;
const exitListeners = process.listenerCount('exit');
process.on('newListener', (event) => String(event).startsWith('SIG') && signals.push(event));

const { openPipeline } = await import('lakejoin');
const pipeline = await openPipeline('lakejoin.yaml', { env: { PORT } });
const ready = [];
for (let round = 0; round < 2; round++) {
  await pipeline.start();
  const response = await new Promise((resolve) => get(`http://127.0.0.1:${PORT}/readyz`, { agent: false }, resolve));
  ready.push(response.resume().statusCode);
  await pipeline.stop();
}

// More at once than Node allows listeners without a warning.
let rows = 0;
const reads = Array.from({ length: 12 }, async () => {
  for await (const batch of pipeline.read('enriched_orders')) rows += batch.numRows;
});
await Promise.all(reads);

// A closed socket stays in Node's list until its callback has run.
await sleep(100);
await new Promise(setImmediate);
const handles = process.getActiveResourcesInfo().filter((kind) => !['PipeWrap', 'Immediate'].includes(kind));
console.log(
  JSON.stringify({
    ready,
    rows,
    signals,
    exitListeners: process.listenerCount('exit') - exitListeners,
    hasNewNavigator: globalThis.navigator !== navigator,
    handles,
    files: openFiles().filter((path) => path.includes('lakejoin')),
  }),
);

function openFiles() {
  return readdirSync('/dev/fd').flatMap((descriptor) => {
    try {
      return readlinkSync(`/dev/fd/${descriptor}`);
    } catch {
      return [];
    }
  });
}
