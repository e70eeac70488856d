// As an ES module, though that is slower to load: the library's callers import it so, and Arrow compares types by class.
export * as arrow from 'apache-arrow';
export type * as Arrow from 'apache-arrow';
