import { fileURLToPath } from 'node:url';
import type { Config } from '../config/config.js';
import { ConfigDocument } from '../config/document.js';
import { checkConfig, loadConfig } from '../config/load.js';
import { LakejoinError } from '../errors.js';
import type { ConfigObject } from './config-object.js';
import { guardLog } from './guards.js';
import { OpenPipeline } from './pipeline.js';
import type { OpenOptions, Pipeline } from './types.js';

/** Checks a config, given as the path of its file or as an object. It connects to nothing yet. */
export async function openPipeline(config: string | URL | ConfigObject, options: OpenOptions = {}): Promise<Pipeline> {
  const isFile = typeof config === 'string' || config instanceof URL;
  const checked = await (isFile ? loadConfig(pathOf(config), options.env) : checkObject(config));
  return new OpenPipeline(checked, guardLog(options.log));
}

function pathOf(file: string | URL): string {
  if (typeof file === 'string') return file;
  if (file.protocol === 'file:') return fileURLToPath(file);
  throw new LakejoinError('config', "The config's URL is not a file: URL.", 'Give a local file, or an object.');
}

/** JSON is YAML, so an object meets the very checks that a file does. */
function checkObject(config: ConfigObject): Promise<Config> {
  const withoutVariables = (_: string, value: unknown): unknown =>
    typeof value === 'string' ? value.replaceAll('${', () => '$${') : value;
  let text: string;
  try {
    text = JSON.stringify(config ?? {}, withoutVariables);
  } catch (cause) {
    const remedy = 'Use only strings, numbers, booleans, arrays and plain objects, with no cycle.';
    throw new LakejoinError('config', 'The config is not plain data.', remedy, { cause });
  }
  return checkConfig(new ConfigDocument(undefined, text), process.cwd(), {});
}
