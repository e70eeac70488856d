/** Splits Spark SQL as its lexer does, as far as it takes to tell code from strings, quoted names and comments. */
export interface Token {
  readonly kind: 'blank' | 'string' | 'quoted' | 'marker' | 'word' | 'symbol' | 'unclosed';
  readonly text: string;
}

const PATTERNS: readonly (readonly [Token['kind'], RegExp])[] = [
  ['blank', /\s+|--(?:\\\n|[^\r\n])*/y],
  ['string', /r'[^']*'|r"[^"]*"|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"/isy],
  ['quoted', /`(?:[^`]|``)*`/y],
  ['marker', /\$\w+/y],
  ['word', /\w+/y],
  ['unclosed', /['"`].*/sy],
  // A hint looks like a comment, and is code.
  ['symbol', /\/\*\+|./suy],
];

export function tokensOf(sql: string): Token[] {
  const tokens: Token[] = [];
  for (let at = 0; at < sql.length; at += tokens.at(-1)!.text.length) {
    tokens.push(opensComment(sql, at) ? commentAt(sql, at) : tokenAt(sql, at));
  }
  return tokens;
}

function tokenAt(sql: string, at: number): Token {
  const [kind, pattern] = PATTERNS.find(([, pattern]) => ((pattern.lastIndex = at), pattern.test(sql)))!;
  return { kind, text: sql.slice(at, pattern.lastIndex) };
}

function opensComment(sql: string, at: number): boolean {
  return sql.startsWith('/*', at) && sql[at + 2] !== '+';
}

/** Comments nest. */
function commentAt(sql: string, start: number): Token {
  for (let at = start, depth = 0; at < sql.length;) {
    const step = opensComment(sql, at) ? 1 : sql.startsWith('*/', at) ? -1 : 0;
    depth += step;
    at += step === 0 ? 1 : 2;
    if (depth === 0) return { kind: 'blank', text: sql.slice(start, at) };
  }
  return { kind: 'unclosed', text: sql.slice(start) };
}

/** A word in capitals or a symbol, for comparing. Any other token gives the empty string. */
export function keywordOf(token: Token | undefined): string {
  return token?.kind === 'word' || token?.kind === 'symbol' ? token.text.toUpperCase() : '';
}

/** What a word or a quoted name stands for. */
export function nameOf({ kind, text }: Token): string {
  return kind === 'quoted' ? text.slice(1, -1).replaceAll('``', '`') : text;
}
