// Makes up page changes of about 2 kB. `node events.mjs COUNT [FIRST]` prints each as a key, a tab and JSON.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { realpathSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const WIKIS = ['en', 'de', 'fr', 'ja'];
const WORDS = `river harbour census railway orchard treaty glacier théâtre bridge dialect 図書館 comet parish mineral
  festival canal monastery election fossil lighthouse source typo section infobox "quoted" link map date`.split(/\s+/);
const START_MS = Date.UTC(2026, 0, 1);
const PAGES = 50_000;

/** The same number always gives the same event. One in 50 is a canary, and one in 4 has a second slot. */
export function pageChange(number) {
  const bytes = createHash('shake256', { outputLength: 192 }).update(String(number)).digest();
  let used = 0;
  const hex = (length) => bytes.toString('hex', used, (used += length));
  const pick = (items) => items[bytes[used++] % items.length];
  const below = (limit) => parseInt(hex(3), 16) % limit;
  const words = (count) => Array.from({ length: count }, () => pick(WORDS)).join(' ');
  const uuid = () => [4, 2, 2, 2, 6].map(hex).join('-');
  const time = (secondsAgo) => new Date(START_MS + (number - secondsAgo) * 1000).toISOString().replace('.000', '');
  const user = (id) => ({
    user_id: id,
    name: `${pick(WORDS)} fan ${id}`,
    is_bot: id % 10 === 0,
    edit_count: below(90_000),
    groups: ['*', 'user', pick(['confirmed', 'reviewer', 'sysop'])],
    registered_dt: time(1e7 + id),
  });
  const revId = 1_000_000 + number;
  const slot = (model, format) => ({
    content_model: model,
    content_format: format,
    content_sha1: hex(20),
    content_size: below(60_000),
    origin_rev_id: revId,
  });

  const pageId = 1 + below(PAGES);
  const wiki = WIKIS[pageId % WIKIS.length];
  const domain = number % 50 === 49 ? 'canary' : `${wiki}.wiki.example`;
  const title = `${WORDS[pageId % WORDS.length]}_${pageId}`;
  const editor = user(1 + below(5000));
  const isNew = number % 20 === 7;
  const event = {
    $schema: '/wiki/page_change/1.0.0',
    meta: {
      id: uuid(),
      domain,
      stream: 'wiki.page_change',
      uri: `https://${domain}/wiki/${encodeURIComponent(title)}`,
      request_id: uuid(),
      dt: time(-1),
    },
    dt: time(0),
    wiki_id: `${wiki}wiki`,
    change_kind: isNew ? 'create' : 'edit',
    page: {
      page_id: pageId,
      title,
      namespace: { id: 0, name: 'Article' },
      is_redirect: false,
      categories: Array.from({ length: 5 }, () => words(3)),
      protections: ['edit', 'move'].map((action) => ({ action, level: pick(['confirmed', 'sysop']) })),
    },
    performer: editor,
    revision: {
      rev_id: revId,
      parent_id: isNew ? undefined : revId - 1000,
      dt: time(0),
      comment: words(18),
      is_minor: number % 3 === 0,
      size: below(60_000),
      tags: [pick(['visual editor', 'mobile edit', 'source editor']), words(2)],
      editor,
      scores: { damaging: (1 + below(999)) / 1000, good_faith: (1 + below(999)) / 1000 },
      content_slots: {
        main: slot('wikitext', 'text/x-wiki'),
        ...(number % 4 === 1 && { metadata: slot('json', 'application/json') }),
      },
    },
    prior_state: isNew
      ? undefined
      : {
          page: { title },
          revision: {
            rev_id: revId - 1000,
            dt: time(1000),
            comment: words(12),
            size: below(60_000),
            editor: user(1 + below(5000)),
          },
        },
  };
  // JSON.stringify cannot write a bigint.
  const value = `${JSON.stringify(event).slice(0, -1)},"trace_id":${2n ** 63n - 1n - BigInt(number)}}`;
  return { key: `${wiki}wiki:${pageId}`, value };
}

if (process.argv[1] && realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)) {
  const [count = 1000, first = 0] = process.argv.slice(2).map(Number);
  for (let number = first; number < first + count; number++) {
    const { key, value } = pageChange(number);
    if (!process.stdout.write(`${key}\t${value}\n`)) await once(process.stdout, 'drain');
  }
}
