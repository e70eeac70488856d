import { literal } from '../../duckdb/quote.js';
import { BOOLEAN, DOUBLE, INT, STRING } from '../types.js';
import type { Builtin, Call } from './call.js';
import { convert } from './casts.js';
import { regexOf } from './patterns.js';
import { loose, operand, plainCast, type Value } from './value.js';

const CASES =
  "UPPER and LOWER map one letter to one. Flink's differ for a few beyond ASCII, such as ß, İ and a final Σ.";
const UNITS = 'LPAD and RPAD count a character beyond U+FFFF, such as an emoji, as one. Flink counts it as two.';

const string = (sql: string): Value => ({ sql, type: STRING });
const texts = (call: Call): Value[] => call.values.map((_, index) => call.text(index));

function same(name: string, note?: string): Builtin {
  const translate = (call: Call): Value => {
    if (note) call.site.note(note);
    return string(`${name}(${call.text(0).sql})`);
  };
  return [1, 1, translate];
}

export function concatenation(call: Call): Value {
  return loose(texts(call).map(operand).join(' || '), STRING);
}

function substring(call: Call): Value {
  const [text, start, length] = [call.text(0).sql, call.integer(1), call.values[2] && call.integer(2)];
  const rest = length ? `, ${length.sql}` : '';
  if (Number(start.constant) > 0 && (!length || Number(length.constant) >= 0))
    return string(`substring(${text}, ${start.sql}${rest})`);
  // Flink counts 0 as 1, and gives nothing for a start before the text, or null for a negative length.
  const from = operand(start);
  const first = `case when ${from} = 0 then 1 when ${from} < -length(${text}) then length(${text}) + 1 else ${from} end`;
  const sql = `substring(${text}, ${first}${rest})`;
  return string(length ? `case when ${operand(length)} >= 0 then ${sql} end` : sql);
}

function end(name: string): Builtin {
  const translate = (call: Call): Value => {
    const count = call.integer(1);
    const sql = Number(count.constant) >= 0 ? count.sql : `if(${operand(count)} < 0, 0, ${count.sql})`;
    return string(`${name}(${call.text(0).sql}, ${sql})`);
  };
  return [2, 2, translate];
}

function pad(name: string): Builtin {
  const translate = (call: Call): Value => {
    const [length, filler] = [call.constantInteger(1), call.constantText(2)];
    if (length < 0 || filler === '') call.refuse('with a negative length or nothing to pad with');
    call.site.note(UNITS);
    return string(`${name}(${call.text(0).sql}, ${length}, ${literal(filler)})`);
  };
  return [3, 3, translate];
}

/** Its first argument is the side, which the expression may leave out. */
function trim(call: Call): Value {
  const name = { LEADING: 'ltrim', TRAILING: 'rtrim' }[call.constantText(0)] ?? 'trim';
  return string(`${name}(${call.text(call.values.length - 1).sql}, ${call.values[2] ? call.text(1).sql : "' '"})`);
}

function replace(call: Call): Value {
  if (call.constantText(1) === '') call.refuse('of an empty string');
  return string(
    `replace(${texts(call)
      .map((it) => it.sql)
      .join(', ')})`,
  );
}

function splitIndex(call: Call): Value {
  const [separator, index] = [call.constantText(1), operand(call.integer(2))];
  if (separator === '') call.refuse('by an empty string');
  return string(
    `case when ${index} >= 0 then string_split(nullif(${call.text(0).sql}, ''), ${literal(separator)})[${index} + 1] end`,
  );
}

function regexpExtract(call: Call): Value {
  const [text, regex, group] = [
    call.text(0).sql,
    regexOf(call.constantText(1), call.site.at),
    call.constantInteger(2, 0),
  ];
  if (!regex.certainGroups.has(group)) call.refuse('of a group that a match may lack');
  if (group === 0 && regex.breakGroup) call.refuse('of the whole match of a pattern with $');
  const pattern = literal(regex.text);
  return string(`case when regexp_matches(${text}, ${pattern}) then regexp_extract(${text}, ${pattern}, ${group}) end`);
}

/** Flink takes the replacement as plain text. */
function regexpReplace(call: Call): Value {
  const { text, canBeEmpty, breakGroup } = regexOf(call.constantText(1), call.site.at);
  if (canBeEmpty) call.refuse('with a pattern that matches the empty string');
  const replacement = call.constantText(2).replaceAll('\\', '\\\\') + (breakGroup ? `\\${breakGroup}` : '');
  return string(`regexp_replace(${call.text(0).sql}, ${literal(text)}, ${literal(replacement)}, 'g')`);
}

function jsonValue(call: Call): Value {
  const [json, path] = [call.text(0).sql, call.constantText(1)];
  if (!/^\$(\.[A-Za-z_]\w*|\[\d+\])+$/.test(path)) call.refuse('with more in its path than names and indexes');
  const found = `json_extract_string(${json}, ${literal(path)})`;
  const number = convert(plainCast(found, DOUBLE), STRING, call.site).sql;
  call.site.note(
    'JSON_VALUE gives null for text that is not strictly JSON. Flink also takes single quotes, bare names and comments.',
  );
  return string(`case when json_valid(${json}) then case json_type(${json}, ${literal(path)})
when 'OBJECT' then null when 'ARRAY' then null when 'DOUBLE' then if(regexp_matches(${found}, '[.eE]'), ${number}, ${found}) else ${found} end end`);
}

const length: Builtin = [1, 1, (call) => plainCast(`length(${call.text(0).sql})`, INT)];

export const TEXT_FUNCTIONS: Readonly<Record<string, Builtin>> = {
  CHAR_LENGTH: length,
  CHARACTER_LENGTH: length,
  CONCAT: [1, Infinity, concatenation],
  CONCAT_WS: [
    2,
    Infinity,
    (call) =>
      string(
        `concat_ws(${texts(call)
          .map((it) => it.sql)
          .join(', ')})`,
      ),
  ],
  JSON_VALUE: [2, 2, jsonValue],
  LEFT: end('left'),
  LOWER: same('lower', CASES),
  LPAD: pad('lpad'),
  LTRIM: [1, 1, (call) => string(`ltrim(${call.text(0).sql}, ' ')`)],
  MD5: same('md5'),
  POSITION: [2, 2, (call) => plainCast(`strpos(${call.text(1).sql}, ${call.text(0).sql})`, INT)],
  REGEXP: [
    2,
    2,
    (call) => ({
      sql: `regexp_matches(${call.text(0).sql}, ${literal(regexOf(call.constantText(1), call.site.at).text)})`,
      type: BOOLEAN,
    }),
  ],
  REGEXP_EXTRACT: [2, 3, regexpExtract],
  REGEXP_REPLACE: [3, 3, regexpReplace],
  REPEAT: [2, 2, (call) => string(`repeat(${call.text(0).sql}, ${call.integer(1).sql})`)],
  REPLACE: [3, 3, replace],
  RIGHT: end('right'),
  RPAD: pad('rpad'),
  RTRIM: [1, 1, (call) => string(`rtrim(${call.text(0).sql}, ' ')`)],
  SHA1: same('sha1'),
  SHA256: same('sha256'),
  SPLIT_INDEX: [3, 3, splitIndex],
  SUBSTR: [2, 3, substring],
  SUBSTRING: [2, 3, substring],
  TRIM: [2, 3, trim],
  UPPER: same('upper', CASES),
};
