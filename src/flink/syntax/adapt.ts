/**
 * The grammar lacks some of Flink's syntax, and reserves words that Flink does not. These functions give tokens other
 * types, so that it reads such SQL as the nearest that it has: `SUBSTRING(s FROM 2)` as `SUBSTRING(s, 2)`.
 */
import { each, refuse } from '../refusal.js';
import { depthsOf, startsWith, type Token } from './tokens.js';

const words = (text: string): Set<string> => new Set(text.split(/\s+/));

const KEYWORDS =
  words(`SELECT DISTINCT ALL FROM WHERE GROUP BY HAVING AS ON USING JOIN INNER LEFT RIGHT FULL OUTER CROSS
  NATURAL UNION INTERSECT EXCEPT WITH AND OR NOT IN IS NULL TRUE FALSE UNKNOWN BETWEEN SYMMETRIC ASYMMETRIC LIKE ESCAPE
  EXISTS CASE WHEN THEN ELSE END CAST INTERVAL UNNEST INSERT INTO`);
const TYPES =
  words(`CHAR VARCHAR STRING BINARY VARBINARY BYTES TINYINT SMALLINT INT INTEGER BIGINT DECIMAL DEC NUMERIC FLOAT
  DOUBLE BOOLEAN DATE TIME TIMESTAMP TIMESTAMP_LTZ ARRAY MULTISET MAP ROW RAW`);
const ENDS_OF_ITEMS = words('FROM UNION INTERSECT EXCEPT WHERE');

/** The words that stand for commas in a function's arguments. */
const SEPARATORS = new Map(
  Object.entries({ SUBSTRING: 'FROM FOR', TRIM: 'FROM', EXTRACT: 'FROM', POSITION: 'IN', FLOOR: 'TO', CEIL: 'TO' }),
);

const WINDOWS = 'lakejoin has no windows. Group by FLOOR(time TO HOUR), or use a scheduled job.';
const UNSUPPORTED = Object.entries({
  ...Object.fromEntries(['TUMBLE', 'HOP', 'CUMULATE', 'SESSION'].map((it) => [`${it} (`, WINDOWS])),
  'FOR SYSTEM_TIME': 'A temporal or lookup join depends on when a row arrives. A plain join follows both tables.',
  OVER: 'Import the query without it, and add the window function to the query file.',
  'LATERAL TABLE': 'Have a function return an array, and UNNEST that.',
  'INSERT OVERWRITE': 'A scheduled job replaces partitions.',
  'PARTITION (': 'Select the partition as a constant.',
  'FILTER (': 'Put a CASE inside the aggregate.',
  '/*+OPTIONS*/': "Move the hint's options into the table's WITH.",
  'SIMILAR TO': 'Use LIKE or REGEXP.',
  ...Object.fromEntries(
    [
      ...[
        'MATCH_RECOGNIZE',
        'ORDER BY',
        'LIMIT',
        'FETCH',
        'VALUES',
        'GROUPING SETS',
        'ROLLUP (',
        'CUBE (',
        'LATERAL (',
      ],
      ...['TABLESAMPLE', 'PIVOT (', 'UNPIVOT (', 'WITH ORDINALITY', 'WITH RECURSIVE', 'QUALIFY'],
    ].map((it) => [it, '']),
  ),
});

/** Names what cannot be translated whether or not the grammar can read it. */
export function refuseUnsupported(tokens: readonly Token[]): void {
  const hasOwnOrder = tokens.some(({ word }) => word === 'OVER' || word === 'MATCH_RECOGNIZE');
  each(tokens, (token, index) => {
    if (token.kind !== 'word' || tokens[index - 1]?.word === '.' || (token.word === 'ORDER' && hasOwnOrder)) return;
    const found = UNSUPPORTED.find(([start]) => start.startsWith(token.word) && startsWith(tokens, start, index));
    if (found) refuse(token, `${found[0].replace(' (', '')} is not translated. ${found[1]}`.trim());
  });
}

export function asName(token: Token): Token {
  return token.kind === 'word' ? { ...token, type: 'ID_LITERAL' } : token;
}

function added(near: Token, type: string, word = ''): Token {
  return { ...near, kind: type === 'ID_LITERAL' ? 'word' : 'sign', type, text: word, word, comments: [] };
}

/** Leaves out nullability and the descriptions of fields, which the grammar has only in some places. */
export function adaptType(tokens: readonly Token[]): Token[] {
  return tokens.flatMap((token, index) => {
    const [before, after] = [tokens[index - 1]?.word ?? '', tokens[index + 1]?.word ?? ''];
    if (['<', ',', '('].includes(before) && TYPES.has(after)) return [asName(token)];
    const isDescription = token.word === 'COMMENT' || (token.kind === 'string' && before !== 'FROM');
    const isNullability = token.word === 'NULL' || startsWith(tokens, 'NOT NULL', index);
    return isDescription || isNullability || (before === 'DOUBLE' && token.word === 'PRECISION') ? [] : [token];
  });
}

/** What a pair of brackets holds. */
interface Frame {
  /** The word before it. */
  readonly owner: string;
  isInSelectList?: boolean;
}

export function adaptQuery(tokens: readonly Token[]): Token[] {
  const depths = depthsOf(tokens);
  const endOf = (index: number, depth: number): number => {
    while (index < tokens.length && depths[index]! >= depth) index++;
    return index;
  };
  const frames: Frame[] = [{ owner: '' }];
  const adapted: Token[] = [];
  for (let index = 0; index < tokens.length; index++) {
    const [token, frame] = [tokens[index]!, frames.at(-1)!];
    const [{ word }, before, after] = [token, tokens[index - 1]?.word ?? '', tokens[index + 1]];
    if (startsItem(tokens, index, frame)) adapted.push(added(token, 'BIT_NOT_OP'));
    if (word === '(' || word === '[') {
      const isConstructor = word === '[' && (before === 'ARRAY' || before === 'MAP');
      const inside = tokens.slice(index + 1, endOf(index + 1, depths[index]! + 1));
      const isList = inside.some((it, at) => it.word === ',' && depths[index + 1 + at] === depths[index]! + 1);
      const isRow = isList && ['SELECT', ',', '('].includes(before) && !['SELECT', 'WITH'].includes(after!.word);
      if (isRow) adapted.push(added(token, 'ID_LITERAL', 'ROW'));
      frames.push({ owner: isConstructor ? '[' : before });
      adapted.push(isConstructor ? { ...token, type: 'LR_BRACKET' } : token);
    } else if ((word === ')' || word === ']') && frames.length > 1) {
      adapted.push(frames.pop()!.owner === '[' && word === ']' ? { ...token, type: 'RR_BRACKET' } : token);
    } else if (word === '.' && (before === ')' || before === ']') && after) {
      // A field of any value is read as a subscript.
      adapted.push({ ...token, type: 'LS_BRACKET' }, asName(tokens[++index]!), added(token, 'RS_BRACKET'));
    } else if (word === 'AS' && (frame.owner === 'CAST' || frame.owner === 'TRY_CAST')) {
      const end = endOf(index + 1, depths[index]!);
      adapted.push(token, ...adaptType(tokens.slice(index + 1, end)));
      index = end - 1;
    } else if (frame.owner === 'TRIM' && before === '(' && ['BOTH', 'LEADING', 'TRAILING'].includes(word)) {
      adapted.push(asName(token), ...(after?.word === 'FROM' ? [] : [added(token, 'COMMA')]));
    } else if (token.kind === 'word' && SEPARATORS.get(frame.owner)?.split(' ').includes(word)) {
      adapted.push({ ...token, type: 'COMMA' });
    } else {
      if (word === 'SELECT') frame.isInSelectList = true;
      if (ENDS_OF_ITEMS.has(word) && before !== 'DISTINCT' && before !== '.') frame.isInSelectList = false;
      adapted.push(
        word === 'TRY_CAST' ? { ...token, type: 'KW_CAST' } : isKeyword(tokens, index) ? token : asName(token),
      );
    }
  }
  return adapted;
}

/**
 * The grammar reads `SELECT a + 1` as the column `a` with the alias `+1`. An operator in front of each item, which has
 * no text and no meaning, leaves it one reading.
 */
function startsItem(tokens: readonly Token[], index: number, { isInSelectList }: Frame): boolean {
  const isFirst = ['SELECT', 'SELECT DISTINCT', 'SELECT ALL'].some((it) =>
    startsWith(tokens, it, index - it.split(' ').length),
  );
  if (!isInSelectList || !(isFirst || tokens[index - 1]?.word === ',')) return false;
  let last = index;
  while (tokens[last + 1]?.word === '.') last += 2;
  return tokens[last]?.word !== '*' && !['DISTINCT', 'ALL', 'NOT', 'EXISTS'].includes(tokens[index]!.word);
}

function isKeyword(tokens: readonly Token[], index: number): boolean {
  const [{ word }, after] = [tokens[index]!, tokens[index + 1]];
  if (tokens[index - 1]?.word === '.' || (after?.word === '(' && (word === 'LEFT' || word === 'RIGHT'))) return false;
  if (['DATE', 'TIME', 'TIMESTAMP'].includes(word)) return after?.kind === 'string';
  return KEYWORDS.has(word) || tokens[index - 2]?.word === 'INTERVAL';
}
