import { createInterface } from 'node:readline';

for await (const line of createInterface(process.stdin)) {
  const { id, args } = JSON.parse(line);
  const [action, ms, result] = args;
  if (action === 'spin') for (;;);
  setTimeout(() => console.log(JSON.stringify({ id, result: result ?? process.pid })), ms);
}
process.exit();
