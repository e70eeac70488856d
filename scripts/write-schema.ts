/** Writes lakejoin.schema.json from the config's definition: `npx tsx scripts/write-schema.ts`. */
import { writeFile } from 'node:fs/promises';
import { format, resolveConfig } from 'prettier';
import { configJsonSchema } from '../src/config/schema.js';

const file = new URL('../lakejoin.schema.json', import.meta.url);
const text = JSON.stringify(configJsonSchema(), null, 2);
await writeFile(file, await format(text, { ...(await resolveConfig(file)), parser: 'json' }));
