import { Mistake } from './mistake.js';

export type Environment = Readonly<Record<string, string | undefined>>;

/** The escape, or `${` with the rest of a reference if it is well formed. */
const REFERENCE = /\$\$\{|\$\{(?:([A-Za-z_]\w*)(?::-([^{}]*))?\})?/g;

/** Replaces `${NAME}` and `${NAME:-default}`, and `$${` by `${`. What a variable holds is not scanned again. */
export function substitute(text: string, env: Environment): string {
  return text.replace(REFERENCE, (reference, name?: string, fallback?: string) => {
    if (reference === '$${') return '${';
    if (name === undefined) {
      throw new Mistake(
        'has a "${" that starts no variable',
        'Write ${NAME}, ${NAME:-default}, or $${ for a plain ${.',
      );
    }
    const value = Object.hasOwn(env, name) ? env[name] : undefined;
    if (fallback !== undefined) return value || fallback;
    if (value !== undefined) return value;
    throw new Mistake(
      `needs the environment variable ${name}, which is not set`,
      `Set ${name}, or give a default as in \${${name}:-value}.`,
    );
  });
}
