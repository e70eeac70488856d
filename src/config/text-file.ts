import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { codeOf, messageOf } from '../errors.js';
import { Mistake } from './mistake.js';

export const MOST_BYTES = 1e6;

/** Without its byte order mark, and with the same line ends on every system. `ifAbsent` is the remedy for no file. */
export async function readTextFile(path: string, ifAbsent: string): Promise<string> {
  const bytes = await buffer(createReadStream(path, { end: MOST_BYTES })).catch((error: unknown) => {
    if (codeOf(error) === 'ENOENT') throw new Mistake('does not exist', ifAbsent);
    throw new Mistake(`cannot be read (${messageOf(error)})`, 'Name a file that this user may read.');
  });
  if (bytes.length > MOST_BYTES) throw new Mistake('is larger than 1MB', 'Check that it is the right file.');
  if (bytes.includes(0)) throw new Mistake('is not UTF-8 text: it holds NUL bytes', 'Save it as UTF-8.');
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes).replace(/\r\n?/g, '\n');
  } catch {
    throw new Mistake('is not UTF-8 text', 'Save it as UTF-8.');
  }
}
