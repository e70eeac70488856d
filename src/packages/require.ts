import { createRequire } from 'node:module';

/**
 * Loads a CommonJS package. `import` would first scan it for its exports, with all that it re-exports, which can take
 * longer than running it. Each large package has a file in this folder, so that a command loads only those that it uses.
 */
export const require = createRequire(import.meta.url);
