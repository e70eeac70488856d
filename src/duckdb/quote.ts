/** Quoting for generated SQL. The rules are the same in DuckDB and in Postgres with standard strings. */

export function identifier(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

export function identifiers(names: readonly string[], table?: string): string {
  return names.map((name) => (table ? `${table}.${identifier(name)}` : identifier(name))).join(', ');
}

export function literal(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

export function listLiteral(texts: readonly string[]): string {
  return `[${texts.map(literal).join(', ')}]`;
}

/** A join condition: the named columns are equal in both tables. */
export function sameColumns(names: readonly string[], left: string, right: string): string {
  return names.map((name) => `${left}.${identifier(name)} = ${right}.${identifier(name)}`).join(' and ');
}
