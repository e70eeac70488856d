import { delimiter } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Driver } from '../../test/support/engines/driver.js';

/** A driver whose script is not in the tests' folder, where its protocol is. */
export function peerDriver(script: URL, packages: string, args: string[] = [], env = {}): Driver {
  const protocol = fileURLToPath(new URL('../../test/support/engines', import.meta.url));
  return new Driver(script.href, [packages, protocol].join(delimiter), args, env);
}
