// The function of the stream rows. It waits for DELAY_MS, or else asks API, and never heeds its timeout.
import { setTimeout as sleep } from 'node:timers/promises';

const { API, BODY, DELAY_MS } = process.env;
let hasBegun = false;

export default async function withBodies(traceId, slots) {
  if (!hasBegun) console.log(`first call at ${Date.now()}`);
  hasBegun = true;
  const body = API ? await (await fetch(`${API}/${traceId}`)).text() : await sleep(Number(DELAY_MS), BODY);
  for (const slot of Object.values(slots)) slot.content_body = body;
  return slots;
}
