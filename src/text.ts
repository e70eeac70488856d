/** What would end a line, move the cursor, start an escape sequence or reverse the line. */
const CONTROL = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;
const ESCAPES: Readonly<Record<string, string>> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

/** Makes users' text safe for a terminal, and for a comment that ends with its line. */
export function oneLine(text: string): string {
  return text.replace(CONTROL, (it) => ESCAPES[it] ?? `\\u${it.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
