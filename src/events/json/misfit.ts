import { oneLine } from '../../text.js';

const MAX_QUOTED = 80;

/** Why some JSON does not fit its type. The message has no final stop, and completes "The message …". */
export class Misfit extends Error {
  constructor(
    /** As the message, but it quotes nothing. */
    readonly summary: string,
    quoted?: string,
  ) {
    super(quoted === undefined ? summary : `${summary}: ${oneLine(shorten(quoted))}`);
  }
}

function shorten(text: string): string {
  return text.length > MAX_QUOTED ? `${text.slice(0, MAX_QUOTED).replace(/\p{Surrogate}$/u, '')}…` : text;
}
