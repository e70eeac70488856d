const MS_PER_UNIT: Readonly<Record<string, number>> = { ms: 1, s: 1e3, m: 60e3, h: 3600e3, d: 86_400e3 };
const DURATION_TERM = /(\d+(?:\.\d+)?) ?(ms|s|m|h|d) ?/gy;
const SIZE = /^(\d+(?:\.\d+)?) ?([kmgt])(i?)b?$/i;

/** The milliseconds in `30s`, `1.5h` or `1h30m`. */
export function parseDuration(text: string): number | undefined {
  const terms = [...text.matchAll(DURATION_TERM)];
  if (!text || terms.map(([term]) => term).join('') !== text) return undefined;
  return Math.round(terms.reduce((sum, [, amount, unit]) => sum + Number(amount) * MS_PER_UNIT[unit!]!, 0));
}

/** The bytes in `1GB` (powers of 1000) or `512MiB` (powers of 1024). The `B` may be left out. */
export function parseSize(text: string): number | undefined {
  const [, amount, prefix, binary] = SIZE.exec(text) ?? [];
  if (!prefix) return undefined;
  return Math.round(Number(amount) * (binary ? 1024 : 1000) ** ('kmgt'.indexOf(prefix.toLowerCase()) + 1));
}
