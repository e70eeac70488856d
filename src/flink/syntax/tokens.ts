import { antlr, Lexer } from '../../packages/flink-grammar.js';
import { type Place, refuse } from '../refusal.js';

export interface Token extends Place {
  readonly kind: 'word' | 'quoted' | 'string' | 'number' | 'sign';
  /** Without its quotes. */
  readonly text: string;
  /** A word in upper case, or a sign. It is empty for the other kinds. */
  readonly word: string;
  /** The grammar's name for its type. */
  readonly type: string;
  readonly column: number;
  readonly followsSpace: boolean;
  /** Those between the token before and this one. */
  readonly comments: readonly string[];
}

const MOST_TOKENS = 20_000;
const MOST_NESTING = 32;
const MOST_PARTS = 200;
const END_OF_FILE = -1;
const UNCLOSED = ['SINGLE_QUOTE_SYMB', 'DOUBLE_QUOTE_SYMB', 'REVERSE_QUOTE_SYMB'];

/** Stands for a hint that changes a table's options. Other hints are comments. */
const HINT = { kind: 'word', text: '', word: '/*+OPTIONS*/', type: '', followsSpace: true, comments: [] } as const;

/** The tokens of each statement of a file. */
export function statementsOf(file: string, text: string): Token[][] {
  const lexer = new Lexer(antlr.CharStreams.fromString(`${masked(text)}\n`));
  lexer.removeErrorListeners();
  const statements: Token[][] = [[]];
  let [comments, followsSpace] = [[] as string[], false];
  for (let next = lexer.nextToken(); next.type !== END_OF_FILE; next = lexer.nextToken()) {
    const [type, spelled] = [Lexer.symbolicNames[next.type]!, text.slice(next.start, next.stop + 1)];
    const [place, statement] = [{ file, line: next.line, column: next.column + 1 }, statements.at(-1)!];
    if (['WHITE_SPACE', 'LINE_COMMENT', 'BRACKETED_COMMENT'].includes(type)) {
      if (/^\/\*\+.*\bOPTIONS\b/is.test(spelled)) statement.push({ ...place, ...HINT });
      else if (type !== 'WHITE_SPACE') comments.push(spelled);
      followsSpace = true;
      continue;
    }
    if (UNCLOSED.includes(type) || text.startsWith('/*', next.start)) {
      refuse(place, 'A quote or a comment is not closed, here or before.');
    }
    if (statement.length >= MOST_TOKENS) refuse(statement[0]!, 'The statement has more than 20,000 words and signs.');
    if (type === 'SEMICOLON') statements.push([]);
    else statement.push({ ...place, type, ...classified(type, spelled), followsSpace, comments });
    [comments, followsSpace] = [[], false];
  }
  return statements.filter((tokens) => tokens.length > 0);
}

/**
 * Unlike Flink, the grammar's lexer takes `\` for an escape and `#` for a comment, and has no `$` or letters beyond
 * ASCII in names. It is shown others in their places, and the tokens get their text from the original.
 */
function masked(text: string): string {
  return text.replace(/[^ -~\n\t]|[\\#$]/gu, (it) => (/[\p{L}$]/u.test(it) ? 'q' : '@').repeat(it.length));
}

function classified(type: string, text: string): Pick<Token, 'kind' | 'text' | 'word'> & { type?: string } {
  const quote = text[0]!;
  if (type === 'STRING_LITERAL' && quote !== '"') {
    const inside = { text: text.slice(1, -1).replaceAll(quote + quote, quote), word: '' };
    // The grammar has one type for both, and so reads a name in backticks as a string.
    return quote === '`' ? { ...inside, kind: 'quoted', type: 'ID_LITERAL' } : { ...inside, kind: 'string' };
  }
  if (/^(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text)) return { kind: 'number', text, word: '' };
  if (/^(KW_|ID_|UNDERLINE)/.test(type) && !/^\d/.test(text)) return { kind: 'word', text, word: text.toUpperCase() };
  return { kind: 'sign', text, word: text };
}

/** `words` are separated by spaces. */
export function startsWith(tokens: readonly Token[], words: string, at = 0): boolean {
  return words.split(' ').every((word, index) => tokens[at + index]?.word === word);
}

/** How deep each token is in brackets and CASEs. A bracket counts as outside itself. */
export function depthsOf(tokens: readonly Token[]): number[] {
  const closers: string[] = [];
  return tokens.map((token, index) => {
    const before = tokens[index - 1]?.word ?? '';
    if (token.word === closers.at(-1)) closers.pop();
    const depth = closers.length;
    if (token.word === '(') closers.push(')');
    if (token.word === '[') closers.push(']');
    if (token.word === 'CASE' && before !== '.') closers.push('END');
    if (token.word === '<' && ['ROW', 'MAP', 'ARRAY', 'MULTISET'].includes(before)) closers.push('>');
    if (closers.length > MOST_NESTING) refuse(token, `Brackets and CASEs are nested more than ${MOST_NESTING} deep.`);
    return depth;
  });
}

/** The parser's time grows with the square of these counts. */
export function refuseDeepNesting(tokens: readonly Token[]): void {
  depthsOf(tokens);
  let [prefixes, parts] = [0, 0];
  for (const token of tokens) {
    prefixes = ['NOT', '-', '+', '~'].includes(token.word) ? prefixes + 1 : 0;
    if (prefixes > MOST_NESTING) refuse(token, `Operators are nested more than ${MOST_NESTING} deep.`);
    if (['SELECT', 'JOIN'].includes(token.word) && ++parts > MOST_PARTS) {
      refuse(token, `The statement has more than ${MOST_PARTS} SELECTs and JOINs.`);
    }
  }
}

/** Cuts before each token outside brackets that starts a piece. */
export function split(tokens: readonly Token[], starts: (token: Token, index: number) => boolean): Token[][] {
  const [pieces, depths] = [[] as Token[][], depthsOf(tokens)];
  for (const [index, token] of tokens.entries()) {
    if (index === 0 || (depths[index] === 0 && starts(token, index))) pieces.push([]);
    pieces.at(-1)!.push(token);
  }
  return pieces;
}

/** It quotes nothing: after a missing quote, any word may be part of a password. */
export function syntaxError(token: Token): never {
  refuse(token, `The SQL cannot be read, at or near column ${token.column}.`);
}

export function nameOf(token: Token): string {
  if (token.kind === 'word' || (token.kind === 'quoted' && token.text !== '')) return token.text;
  syntaxError(token);
}
