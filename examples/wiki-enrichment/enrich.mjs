const API = process.env.WIKI_API ?? 'http://127.0.0.1:8642';

/** Fills in the text of each slot. `this.signal` aborts when the call times out. */
export default async function withBodies(domain, revId, slots) {
  for (const [name, slot] of Object.entries(slots ?? {})) {
    const query = new URLSearchParams({ domain, revision: revId, slot: name });
    const response = await fetch(`${API}/content?${query}`, { signal: this.signal });
    const body = await response.text();
    if (!response.ok) throw new Error(`The API answered ${response.status} for revision ${revId}.`);
    if (slot) slot.content_body = body;
  }
  return slots;
}
