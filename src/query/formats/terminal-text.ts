import { oneLine } from '../../text.js';
import type { Strings } from './vectors.js';

/** Strings that are safe to print, with the number of terminal columns that each takes. */
export interface ShownText extends Strings {
  readonly widths: Int32Array;
}

const ZERO_WIDTH = /[\p{Mn}\p{Me}\p{Cf}]/gu;
const DOUBLE_WIDTH =
  /[\p{Emoji_Presentation}\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff01-\uff60\uffe0-\uffe6\u{20000}-\u{3fffd}]/gu;

export function show(strings: Strings): ShownText {
  const { bytes, offsets } = strings;
  const widths = new Int32Array(offsets.length - 1);
  if (isPrintableAscii(bytes)) {
    for (let row = 0; row < widths.length; row++) widths[row] = offsets[row + 1]! - offsets[row]!;
    return { bytes, offsets, widths };
  }
  const texts = Array.from(widths, (_, row) => bytes.toString('utf8', offsets[row], offsets[row + 1]));
  const escaped = texts.map(oneLine);
  escaped.forEach((text, row) => (widths[row] = widthOf(text)));
  return { ...(escaped.some((text, row) => text !== texts[row]) ? stringsOf(escaped) : strings), widths };
}

export function stringsOf(texts: readonly string[]): Strings {
  const offsets = new Int32Array(texts.length + 1);
  texts.forEach((text, row) => (offsets[row + 1] = offsets[row]! + Buffer.byteLength(text)));
  return { bytes: Buffer.from(texts.join('')), offsets };
}

function isPrintableAscii(bytes: Buffer): boolean {
  return !/[^ -~]/.test(bytes.toString('latin1'));
}

function widthOf(text: string): number {
  // Below the combining accents, every character takes one column.
  if (!/[\u0300-\uffff]/.test(text)) return text.length;
  return [...text.replace(ZERO_WIDTH, '').replace(DOUBLE_WIDTH, '..')].length;
}
