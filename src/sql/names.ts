/** Postgres folds unquoted names this way, and DuckDB compares all names this way: only ASCII letters have a case. */
export function foldCase(name: string): string {
  return name.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
}

export function sameName(a: string | undefined, b: string | undefined): boolean {
  return (a && foldCase(a)) === (b && foldCase(b));
}
