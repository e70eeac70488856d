import { openStore } from '../../src/storage/open.js';

const store = await openStore(JSON.parse(process.argv[2]!));
for (let left = Number(process.argv[3]); left > 0;) {
  const current = await store.get('counter');
  const next = String(Number(current?.body.toString() ?? 0) + 1);
  if (await store.swap('counter', Buffer.from(next), current?.version)) {
    console.log(next);
    left--;
  }
}
store.close();
