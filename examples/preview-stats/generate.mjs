// Writes hourly partitions of made-up web requests. The same arguments give the same rows.
//   node generate.mjs [ROWS_PER_DAY] [FIRST_DAY] [DAYS] [FOLDER]
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';

const [rowsPerDay = '240000', firstDay = '2026-05-28', days = '2', folder = 'raw/webrequest'] = process.argv.slice(2);
const HOUR_MS = 3_600_000;
const rowsPerHour = Math.ceil(Number(rowsPerDay) / 24);

const db = await (await DuckDBInstance.create()).connect();
await db.run(`
  create macro roll(id, salt, sides) as (hash(id * 32 + salt) % sides)::integer;
  create macro pick(id, salt, choices) as choices[roll(id, salt, len(choices)) + 1];
  create macro requests(hour_ms, total) as table
  select make_timestamptz((hour_ms + range * ${HOUR_MS} // total) * 1000) as requested_at,
         id as request_id,
         'edge-' || roll(id, 0, 40) as server,
         '10.' || roll(id, 1, 256) || '.' || roll(id, 2, 256) || '.7' as client_ip,
         pick(id, 3, ['GET', 'GET', 'GET', 'GET', 'HEAD', 'POST']) as http_method,
         pick(id, 4, [200, 200, 200, 200, 200, 200, 304, 301, 404, 503]) as http_status,
         pick(id, 5, ['en', 'de', 'fr', 'ja', 'es', 'pt']) || '.example.org' as uri_host,
         '/page/' || roll(id, 6, 1000000) as uri_path,
         pick(id, 7, ['', '', '', '?action=history', '?print=1']) as uri_query,
         pick(id, 8, ['text/html', 'text/html', 'application/json', 'image/png']) as content_type,
         roll(id, 9, 90000)::bigint as response_bytes,
         roll(id, 10, 2000) / 1000 as first_byte_seconds,
         pick(id, 11, ['hit', 'hit', 'hit', 'miss', 'pass']) as cache_status,
         'site-' || roll(id, 12, 50) || '.example.com' as referer_host,
         'Mozilla/5.0 (' || pick(id, 13, ['X11; Linux', 'Windows NT 10.0', 'iPhone', 'Android 15']) || ') Browser/'
           || roll(id, 14, 140) as user_agent,
         pick(id, 15, ['en-US,en;q=0.9', 'de-DE,de;q=0.8', 'fr-FR', 'ja']) as accept_language,
         pick(id, 16, ['user', 'user', 'user', 'user', 'crawler']) as agent_type,
         roll(id, 17, 10) < 4 as is_page_view,
         if(roll(id, 18, 20) = 0, 10, 1) as view_count,
         map {'country': pick(id, 19, ['US', 'DE', 'FR', 'JP', 'BR', 'IN', 'NG', 'GB']),
              'city': 'city-' || roll(id, 20, 500)} as geo,
         if(roll(id, 21, 10) = 0,
            map {'https': '1', 'via': pick(id, 22, ['pv1', 'pv1t', 'pv2', 'pv2t', 'pv3t', 'share', 'pv-test'])},
            map {'https': '1', 'namespace': roll(id, 22, 4)::varchar}) as analytics,
         [pick(id, 23, ['desktop', 'mobile', 'app'])] as tags
  from (select range, hour_ms // ${HOUR_MS} * total + range as id from range(total))`);

for (let hour = 0; hour < Number(days) * 24; hour++) {
  const at = new Date(Date.parse(firstDay) + hour * HOUR_MS);
  const time = `year=${at.getUTCFullYear()}/month=${at.getUTCMonth() + 1}/day=${at.getUTCDate()}/hour=${at.getUTCHours()}`;
  const partition = join(folder, 'webrequest_source=text', time);
  await mkdir(partition, { recursive: true });
  const file = join(partition, 'part-0.parquet').replaceAll("'", "''");
  await db.run(`copy (from requests(${at.getTime()}::bigint, ${rowsPerHour})) to '${file}'`);
  // Last, since it says that the partition is complete.
  await writeFile(join(partition, '_SUCCESS'), '');
}
console.log(`Wrote ${rowsPerHour * 24 * Number(days)} rows to ${folder}.`);
