import { antlr, type AntlrToken, type AntlrTree, Lexer, Parser } from '../../packages/flink-grammar.js';
import { Refusal, refuse } from '../refusal.js';
import { nameOf, syntaxError, type Token } from './tokens.js';

/** A rule of the grammar, as it matched. */
export interface Node {
  /** The rule or its labelled alternative, such as `WhereClause` or `LogicalNot`. */
  readonly rule: string;
  readonly children: readonly Node[];
  /** The tokens that are not in a child. */
  readonly own: readonly Token[];
  readonly tokens: readonly Token[];
  readonly at: Token;
}

const TYPES = new Map(Lexer.symbolicNames.map((name, type) => [name, type]));
const MOST_DEPTH = 600;
/** The grammar is ambiguous, so the parser looks at a token many times. This bounds its work on a statement. */
const MOST_STEPS = 400_000;
const TOO_COMPLEX = 'The statement is too complex to read. Divide it into views.';

/** Parses all of `tokens` by one rule of the grammar. `near` is blamed if there are none. */
export function parse(rule: string, tokens: readonly Token[], near = tokens[0]!): Node {
  if (tokens.length === 0) syntaxError(near);
  // The quick mode either gives the same tree as the thorough one, or fails.
  const quick = run(rule, tokens, 'SLL');
  const tree = typeof quick === 'number' ? run(rule, tokens, 'LL') : quick;
  if (typeof tree === 'number') syntaxError(tokens[tree] ?? tokens.at(-1)!);
  return nodeOf(tree, tokens, { next: 0 }, 0);
}

/** Gives the tree, or the index of the token that does not fit. */
function run(rule: string, tokens: readonly Token[], mode: 'SLL' | 'LL'): AntlrTree | number {
  let [index, steps] = [0, 0];
  const stream = new antlr.CommonTokenStream({
    nextToken: () => ({ type: TYPES.get(tokens[index]?.type ?? '') ?? -1, channel: 0, text: '', tokenIndex: index++ }),
  });
  const consume = stream.consume.bind(stream);
  stream.consume = () => (++steps > MOST_STEPS ? refuse(tokens[0]!, TOO_COMPLEX) : consume());
  const parser = new Parser(stream);
  parser.removeErrorListeners();
  parser.errorHandler = new antlr.BailErrorStrategy();
  parser.interpreter.predictionMode = antlr.PredictionMode[mode];
  try {
    const tree = parser[rule]!();
    return stream.LT(1).tokenIndex < tokens.length ? stream.LT(1).tokenIndex : tree;
  } catch (error) {
    if (error instanceof Refusal) throw error;
    if (error instanceof RangeError) refuse(tokens[0]!, TOO_COMPLEX);
    const { cause } = error as { cause?: { offendingToken?: AntlrToken } };
    return (cause?.offendingToken ?? stream.LT(1)).tokenIndex;
  }
}

function nodeOf(tree: AntlrTree, tokens: readonly Token[], cursor: { next: number }, depth: number): Node {
  const start = cursor.next;
  const at = tokens[start] ?? tokens.at(-1)!;
  if (depth > MOST_DEPTH) refuse(at, TOO_COMPLEX);
  const [children, own]: [Node[], Token[]] = [[], []];
  for (const part of tree.children ?? []) {
    if (part.symbol) own.push(tokens[cursor.next++]!);
    else children.push(nodeOf(part, tokens, cursor, depth + 1));
  }
  const rule = tree.constructor.name.replace(/Context$/, '');
  return {
    rule,
    children: children.filter((it) => it.tokens.length > 0),
    own,
    tokens: tokens.slice(start, cursor.next),
    at,
  };
}

export function child(node: Node | undefined, rule: string): Node | undefined {
  return node?.children.find((it) => it.rule === rule);
}

/** The outermost nodes of a rule, at any depth. */
export function find(node: Node | undefined, rule: string): Node[] {
  return node?.children.flatMap((it) => (it.rule === rule ? [it] : find(it, rule))) ?? [];
}

export function has(node: Node, word: string): boolean {
  return node.own.some((token) => token.word === word);
}

/** The names in `a.b.c`, or in `(a, b, c)`. The grammar also takes strings and numbers for names, and Flink does not. */
export function namesOf(node: Node): string[] {
  return node.tokens.filter(({ word }) => !['.', ',', '(', ')'].includes(word)).map(nameOf);
}
