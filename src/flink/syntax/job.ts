import { attempt, type Problem, Refusal, refuse } from '../refusal.js';
import { adaptQuery, asName, refuseUnsupported } from './adapt.js';
import { type Option, readTable, type Table } from './create-table.js';
import { nameOf, refuseDeepNesting, startsWith, statementsOf, syntaxError, type Token } from './tokens.js';
import { child, namesOf, type Node, parse } from './tree.js';

/** A catalog and a database, as USE has left them. */
export type Namespace = readonly [string, string];

/** An INSERT, or a view. */
export interface Statement {
  readonly at: Token;
  readonly namespace: Namespace;
  readonly columns: readonly string[] | undefined;
  readonly query: Node;
  readonly comments: readonly string[];
}

export interface View extends Statement {
  readonly kind: 'view';
  readonly name: string;
}

export interface Insert extends Statement {
  readonly into: Node;
}

export interface DeclaredFunction {
  readonly name: string;
  readonly at: Token;
  /** It then hides a built-in function of its name. */
  readonly isSystem: boolean;
}

const NO_EFFECT = ['SHOW', 'DESCRIBE', 'DESC', 'EXPLAIN', 'ADD JAR', 'CREATE DATABASE', 'CREATE CATALOG'];
const NOT_TRANSLATED = [
  'SELECT',
  'ALTER',
  'DROP',
  'UPDATE',
  'DELETE',
  'TRUNCATE',
  'LOAD',
  'UNLOAD',
  'CALL',
  'CREATE',
  'USE',
];
const WRAPPERS = ['EXECUTE STATEMENT SET BEGIN', 'BEGIN STATEMENT SET', 'STATEMENT SET BEGIN', 'EXECUTE', 'END'];

/** What the statements of some files declare. */
export class Job {
  /** One that could not be read is there as its refusal, so that its uses cause no more. */
  readonly relations = new Map<string, Table | View | Refusal>();
  /** By name in upper case. */
  readonly functions = new Map<string, DeclaredFunction>();
  readonly settings = new Map<string, Option>();
  readonly inserts: Insert[] = [];
  /** The first tokens of the statements that have no effect on a result. */
  readonly skipped: Token[] = [];
  readonly problems: Problem[] = [];
  #namespace: Namespace = ['default_catalog', 'default_database'];

  read(file: string, text: string): void {
    const record = (work: () => void): void => {
      const result = attempt(work);
      if (result instanceof Refusal) this.problems.push(...result.problems);
    };
    record(() => {
      for (const tokens of statementsOf(file, text)) record(() => this.#statement(tokens));
    });
  }

  lookUp(path: Node, namespace: Namespace): Table | View {
    const found = this.relations.get(keyOf(namesOf(path), namespace));
    if (found instanceof Refusal) throw found;
    return (
      found ?? refuse(path.at, `The table ${namesOf(path).join('.')} is not declared. Name the file that has it too.`)
    );
  }

  #statement(whole: Token[]): void {
    const tokens = whole.slice(WRAPPERS.find((it) => startsWith(whole, it))?.split(' ').length);
    const [at] = tokens;
    if (!at) return;
    refuseDeepNesting(tokens);
    const head = ['TEMPORARY SYSTEM', 'TEMPORARY'].find((it) => startsWith(tokens, it, 1));
    const kindAt = 1 + (head?.split(' ').length ?? 0);
    const kind = tokens[kindAt]?.word ?? '';
    if (at.word === 'INSERT') this.#insert(tokens, whole);
    else if (at.word === 'SET' || at.word === 'RESET') this.#set(tokens);
    else if (at.word === 'CREATE' && (kind === 'TABLE' || kind === 'VIEW')) this.#create(tokens, kindAt);
    else if (at.word === 'CREATE' && kind === 'FUNCTION') this.#function(tokens, head === 'TEMPORARY SYSTEM');
    else if (at.word === 'USE' && kind !== 'MODULES') this.#use(parse('useStatement', tokens));
    else if (NO_EFFECT.some((it) => startsWith(tokens, it)) || this.#dropsNothing(tokens, kindAt))
      this.skipped.push(at);
    else if (at.word === 'SELECT') {
      refuseUnsupported(tokens);
      refuse(at, 'A SELECT without INSERT INTO is not translated.');
    } else if (NOT_TRANSLATED.includes(at.word)) refuse(at, `This ${at.word} statement is not translated.`);
    else syntaxError(at);
  }

  #dropsNothing(tokens: readonly Token[], kindAt: number): boolean {
    if (tokens[0]!.word !== 'DROP' || !startsWith(tokens, 'IF EXISTS', kindAt + 1)) return false;
    const { path } = pathAt(tokens, kindAt + 3);
    return !this.relations.has(keyOf(path, this.#namespace)) && !this.functions.has(path.at(-1)!.toUpperCase());
  }

  #use(node: Node): void {
    const [catalog, path] = [child(node, 'CatalogPath'), child(node, 'DatabasePath')];
    const names = catalog ? [...namesOf(catalog), 'default_database'] : [this.#namespace[0], ...namesOf(path!)];
    this.#namespace = [names.at(-2)!, names.at(-1)!];
  }

  /** The grammar has the quoted spelling only. In the other, all after the `=` is the value. */
  #set([at, ...tokens]: readonly Token[]): void {
    const text = (part: readonly Token[]): string =>
      part
        .map((it) => (it.followsSpace ? ' ' : '') + it.text)
        .join('')
        .trim();
    const sign = tokens.findIndex(({ word }) => word === '=');
    if (at!.word === 'RESET' && tokens.length === 0) this.settings.clear();
    else if (at!.word === 'RESET') this.settings.delete(text(tokens));
    else if (sign < 1 || (tokens[sign + 1]?.kind === 'string' && tokens.length > sign + 2)) syntaxError(at!);
    else if (tokens.some(({ line }) => line > tokens[sign]!.line) && tokens.length > sign + 2) syntaxError(at!);
    else this.settings.set(text(tokens.slice(0, sign)), { value: text(tokens.slice(sign + 1)), at: at! });
  }

  #insert(tokens: readonly Token[], whole: readonly Token[]): void {
    refuseUnsupported(tokens);
    const node = parse('insertSimpleStatement', adaptQuery(tokens));
    this.inserts.push({ ...this.#statementOf(node, whole), into: child(node, 'TablePath')! });
  }

  #statementOf(node: Node, tokens: readonly Token[]): Statement {
    const columns = child(node, 'ColumnNameList');
    return {
      at: node.at,
      namespace: this.#namespace,
      columns: columns && namesOf(columns),
      query: child(node, 'QueryStatement') ?? syntaxError(node.at),
      comments: tokens.flatMap((token) => token.comments),
    };
  }

  #create(tokens: Token[], kindAt: number): void {
    const isOptional = startsWith(tokens, 'IF NOT EXISTS', kindAt + 1);
    const start = kindAt + (isOptional ? 4 : 1);
    const { path, end } = pathAt(tokens, start);
    const [key, name, at] = [keyOf(path, this.#namespace), path.at(-1)!, tokens[0]!];
    if (this.relations.has(key)) return isOptional ? undefined : refuse(at, `${name} is declared twice.`);
    const relation = attempt((): Table | View => {
      if (tokens[kindAt]!.word === 'TABLE') return readTable(name, at, tokens.slice(end), (it) => this.#parent(it));
      refuseUnsupported(tokens);
      const adapted = adaptQuery(tokens.slice(start)).map((it, index, rest) =>
        it.word === 'COMMENT' && rest[index + 1]?.kind === 'string' ? { ...it, type: 'KW_COMMENT' } : it,
      );
      return {
        ...this.#statementOf(parse('createView', [...tokens.slice(0, start), ...adapted]), tokens),
        kind: 'view',
        name,
      };
    });
    this.relations.set(key, relation);
    if (relation instanceof Refusal) throw relation;
  }

  #parent(path: Node): Table {
    const parent = this.lookUp(path, this.#namespace);
    return parent.kind === 'table' ? parent : refuse(path.at, `LIKE needs a table, and ${parent.name} is a view.`);
  }

  #function(tokens: readonly Token[], isSystem: boolean): void {
    const adapted = tokens.map((token, index) => (tokens[index + 1]?.word === 'AS' ? asName(token) : token));
    const name = namesOf(child(parse('createFunction', adapted), 'FunctionNameCreate')!).at(-1)!;
    this.functions.set(name.toUpperCase(), { name, at: tokens[0]!, isSystem });
  }
}

function pathAt(tokens: readonly Token[], start: number): { path: string[]; end: number } {
  let end = start + 1;
  while (tokens[end]?.word === '.') end += 2;
  const parts = tokens.slice(start, end).map(asName);
  parts.filter((_, index) => index % 2 === 0).forEach(nameOf);
  return { path: namesOf(parse('tablePathCreate', parts, tokens[0])), end };
}

function keyOf(path: readonly string[], namespace: Namespace): string {
  return JSON.stringify([...namespace.slice(0, Math.max(0, 3 - path.length)), ...path]);
}
