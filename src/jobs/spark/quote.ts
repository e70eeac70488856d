/** Quoting for Spark SQL. `spark-sql` cuts its file at `;` and drops lines that begin with `--` before Spark reads it. */
import type { Parameter } from '../sql/parameters.js';

/** For the names of tables and of their columns, which are known to be plain. */
export function identifier(name: string): string {
  return `\`${name.replaceAll('`', '``')}\``;
}

export function literal(text: string): string {
  return `'${text.replace(/[^\w /:=.,-]/g, escape)}'`;
}

/** A string of the user's query, with the same value, on one line and without a `;`. */
export function flattened(string: string): string {
  if (/^r/i.test(string)) return literal(string.slice(2, -1));
  return string.replace(/\\?([;\r\n])|\\./gs, (whole, cut?: string) => (cut ? escape(cut) : whole));
}

/**
 * A parameter as a constant. Spark's shell cannot bind markers, so the value's bytes are given in hex: no character of
 * it reaches the parser. Spark folds the casts before it prunes partitions.
 */
export function constant(parameter: Parameter): string {
  return `CAST(CAST(X'${Buffer.from(parameter.text).toString('hex')}' AS STRING) AS ${typeOf(parameter)})`;
}

function typeOf({ type, text }: Parameter): string {
  if (type === 'text') return 'STRING';
  if (type !== 'integer' && type !== 'decimal') return type.toUpperCase();
  const fits = (bits: number): boolean => type === 'integer' && BigInt.asIntN(bits, BigInt(text)) === BigInt(text);
  if (fits(64)) return fits(32) ? 'INT' : 'BIGINT';
  return `DECIMAL(${text.replace(/\D/g, '').length}, ${text.split('.')[1]?.length ?? 0})`;
}

function escape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}
