/** Finds where a query names tables. Spark has the last word: what is misread here fails there, and binds nothing. */
import { keywordOf, nameOf, type Token } from './tokens.js';

/** What lies between a pair of parentheses. */
interface Scope {
  clause: 'none' | 'with' | 'select' | 'from' | 'other';
  /** In lower case. */
  readonly commonTables: string[];
  /** The common table whose definition is being read. Its own name still means the table. */
  defining?: string | undefined;
  isRecursive?: boolean;
}

const AFTER_FROM = /^(?:WHERE|HAVING|UNION|INTERSECT|EXCEPT|MINUS|WINDOW|LIMIT|VALUES)$/;
const BEFORE_QUERY = /^(?:\(|UNION|INTERSECT|EXCEPT|MINUS|ALL)$/;
const NO_TABLE = /^(?:SELECT|WITH|FROM|VALUES|TABLE|LATERAL)$/;

/** The words, quoted names and markers that stand for a table. A qualified name is left to Spark's catalogs. */
export function tableRefsOf(tokens: readonly Token[]): Token[] {
  const code = tokens.filter(({ kind }) => kind !== 'blank');
  const scopes: Scope[] = [{ clause: 'none', commonTables: [] }];
  const refs: Token[] = [];
  let expectsTable = false;
  for (const [index, token] of code.entries()) {
    const [before, word, after] = [keywordOf(code[index - 1]), keywordOf(token), keywordOf(code[index + 1])];
    const scope = scopes.at(-1)!;
    if (word === '(') {
      // A FROM may open a subquery. In `extract(day from t)` or `trim(from s)` it does not.
      const opensQuery = after === 'FROM' && before !== 'TRIM';
      scopes.push({ clause: expectsTable ? 'from' : opensQuery ? 'select' : 'other', commonTables: [] });
    } else if (word === ')') {
      if (scopes.length > 1) scopes.pop();
      if (after !== 'AS') endDefinition(scopes.at(-1)!);
    } else if (expectsTable && isName(token) && !NO_TABLE.test(word)) {
      const isCommon = scopes.some((it) => it.commonTables.includes(nameOf(token).toLowerCase()));
      if (!isCommon && after !== '(' && after !== '.') refs.push(token);
      expectsTable = false;
    } else {
      expectsTable = before !== '.' && after !== '.' && advance(scope, token, before, after);
    }
  }
  return refs;
}

/** Follows the clauses. True if a table comes next. */
function advance(scope: Scope, token: Token, before: string, after: string): boolean {
  const word = keywordOf(token);
  if (word === 'FROM' && before !== 'DISTINCT' && scope.clause !== 'other') scope.clause = 'from';
  else if (word === 'WITH' && (scope.clause === 'none' || before === '(')) scope.clause = 'with';
  else if (word === 'SELECT') scope.clause = 'select';
  else if (word === 'TABLE') return scope.clause === 'none' || scope.clause === 'with' || BEFORE_QUERY.test(before);
  else if (scope.clause === 'with') startDefinition(scope, token, before);
  else if (scope.clause === 'from' && (AFTER_FROM.test(word) || after === 'BY' || after === 'VIEW'))
    scope.clause = 'other';
  return scope.clause === 'from' && (word === ',' || word === 'JOIN' || (word === 'FROM' && before !== 'DISTINCT'));
}

function startDefinition(scope: Scope, token: Token, before: string): void {
  if (before === 'WITH' && keywordOf(token) === 'RECURSIVE') scope.isRecursive = true;
  else if (['WITH', 'RECURSIVE', ','].includes(before)) scope.defining = nameOf(token).toLowerCase();
  if (scope.isRecursive) endDefinition(scope);
}

function endDefinition(scope: Scope): void {
  if (scope.defining !== undefined) scope.commonTables.push(scope.defining);
  scope.defining = undefined;
}

function isName({ kind }: Token): boolean {
  return kind === 'word' || kind === 'quoted' || kind === 'marker';
}
