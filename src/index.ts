/** The library, which docs/library.md describes. */
export { type ErrorKind, LakejoinError } from './errors.js';
export { openPipeline } from './library/open.js';
export type * from './library/config-object.js';
export type * from './library/types.js';
export type { Log } from './log.js';
