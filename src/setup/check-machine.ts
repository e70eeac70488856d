import { once } from 'node:events';
import { constants } from 'node:fs';
import { access, stat, statfs } from 'node:fs/promises';
import { createServer } from 'node:net';
import { dirname } from 'node:path';
import type { Config } from '../config/config.js';
import { codeOf, LakejoinError, messageOf } from '../errors.js';
import { statePath } from '../pipeline/context.js';
import type { Findings } from './findings.js';

export async function checkStateFolder(config: Config, findings: Findings): Promise<void> {
  await findings.attempt('state', async () => {
    const path = statePath(config);
    findings.pass('state', await describeFolder(path, 'state'));
  });
}

/** Refuses a folder that could be neither written nor made. It makes nothing. */
export async function describeFolder(path: string, setting: string): Promise<string> {
  try {
    const { bavail, bsize } = await statfs(await writableAncestor(path));
    return `${path} can be written, with ${((bavail * bsize) / 1e9).toFixed(1)} GB free.`;
  } catch (cause) {
    const message = `The folder ${path} cannot be used: ${messageOf(cause)}.`;
    throw new LakejoinError('fatal', message, `Point \`${setting}\` at a folder that you may write.`);
  }
}

export async function checkPort({ http }: Config, findings: Findings): Promise<void> {
  if (!http) return;
  const address = `${http.host}:${http.port}`;
  const remedy = 'Change `http`, or set it to false.';
  const server = createServer((socket) => socket.destroy()).listen(http);
  try {
    await once(server, 'listening');
    findings.pass('http', `${address} is free.`);
  } catch (error) {
    if (codeOf(error) === 'EADDRINUSE') {
      findings.warn('http', `${address} is in use.`, `That is as it should be if this pipeline runs. ${remedy}`);
    } else {
      findings.fail('http', new LakejoinError('fatal', `Cannot listen on ${address} (${codeOf(error)}).`, remedy));
    }
  } finally {
    server.close();
  }
}

async function writableAncestor(path: string): Promise<string> {
  const found = await stat(path).catch((error: unknown) => {
    if (codeOf(error) !== 'ENOENT') throw error;
  });
  if (!found) return writableAncestor(dirname(path));
  if (!found.isDirectory()) throw new Error(`${path} is a file`);
  await access(path, constants.R_OK | constants.W_OK | constants.X_OK);
  return path;
}
