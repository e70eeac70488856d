import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { compileFunction } from 'node:vm';
import { require } from './require.js';

// These are the parts of ANTLR's runtime that we use.

export interface AntlrToken {
  readonly type: number;
  readonly start: number;
  readonly stop: number;
  readonly line: number;
  readonly column: number;
  readonly tokenIndex: number;
}

export interface AntlrTree {
  readonly children?: readonly AntlrTree[] | null;
  readonly symbol?: AntlrToken;
}

export interface TokenStream {
  consume(): void;
  LT(ahead: number): AntlrToken;
}

interface Runtime {
  readonly CharStreams: { fromString(text: string): unknown };
  readonly CommonTokenStream: new (source: { nextToken(): unknown }) => TokenStream;
  readonly BailErrorStrategy: new () => unknown;
  readonly PredictionMode: Readonly<Record<'SLL' | 'LL', number>>;
}

interface LexerClass {
  new (characters: unknown): { nextToken(): AntlrToken; removeErrorListeners(): void };
  readonly symbolicNames: readonly (string | null)[];
}

type ParserClass = new (tokens: TokenStream) => Record<string, () => AntlrTree> & {
  errorHandler: unknown;
  interpreter: { predictionMode: number };
  removeErrorListeners(): void;
};

const FOLDER = 'dt-sql-parser/dist/lib';

export const antlr = createRequire(require.resolve(`${FOLDER}/SQLParserBase.js`))('antlr4ng') as Runtime;

/**
 * The package is made for bundlers: Node cannot import it, and its index loads every grammar. So the three files of
 * Flink's are evaluated here, with their imports given as arguments.
 */
function load(path: string, imports: Readonly<Record<string, unknown>>): unknown {
  const filename = require.resolve(`${FOLDER}/${path}.js`);
  const code = readFileSync(filename, 'utf8').replace(/^import .*|^export /gm, '');
  const body = `'use strict';${code}\nreturn ${path.split('/').at(-1)};`;
  const evaluate = compileFunction(body, Object.keys(imports), { filename }) as (...args: unknown[]) => unknown;
  return evaluate(...Object.values(imports));
}

const SQLParserBase = load('SQLParserBase', { antlr });

export const Lexer = load('flink/FlinkSqlLexer', { antlr }) as LexerClass;
export const Parser = load('flink/FlinkSqlParser', { antlr, SQLParserBase }) as ParserClass;
