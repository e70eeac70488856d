/** A position in Postgres's write-ahead log. */
export type Lsn = bigint & { readonly brand: 'Lsn' };

export function parseLsn(text: string): Lsn {
  const [high, low] = text.split('/');
  return ((BigInt(`0x${high}`) << 32n) | BigInt(`0x${low}`)) as Lsn;
}

export function formatLsn(lsn: Lsn): string {
  return `${(lsn >> 32n).toString(16)}/${(lsn & 0xffffffffn).toString(16)}`.toUpperCase();
}

export function laterLsn(a: Lsn, b: Lsn): Lsn {
  return a > b ? a : b;
}
