/** Corrects what DuckDB's `to_json` writes: times that are not ISO 8601, escaped blobs, widened floats, NaN. */
import { type DuckDBType, DuckDBTypeId } from '../../packages/duckdb.js';
import { mendNumbers } from '../../query/formats/json.js';

/** Names in JSON, by the name in SQL, where the two differ. */
export type JsonNames = ReadonlyMap<string, string>;

/** What to correct in a value. Undefined stands for nothing. */
type Plan =
  | { readonly scalar: (json: string) => string }
  | { readonly each: Plan }
  | { readonly members: readonly (Plan | undefined)[]; readonly keys: readonly (string | undefined)[] };

const TIMESTAMPS = [
  ...[DuckDBTypeId.TIMESTAMP, DuckDBTypeId.TIMESTAMP_TZ],
  ...[DuckDBTypeId.TIMESTAMP_S, DuckDBTypeId.TIMESTAMP_MS, DuckDBTypeId.TIMESTAMP_NS],
];

const NOT_FINITE = /[:,[]-?(?:nan|inf|infinity)[,\]}]/i;

/** Gives a function that corrects the JSON of an array or object whose members have these types. */
export function spellingOf(types: readonly DuckDBType[], names: JsonNames): (json: Buffer) => Buffer {
  const members = types.map((type) => planOf(type, names));
  const plan = members.some(Boolean) && { members, keys: [] };
  const hasBareFractions = types.some((type) => /DECIMAL\((\d+),\1\)|VARIANT/.test(type.toString()));
  const mayBeInfinite = types.some((type) => /DOUBLE|FLOAT|JSON/.test(type.toString()));
  return (json) => {
    const mended =
      hasBareFractions || (mayBeInfinite && NOT_FINITE.test(json.toString('latin1'))) ? mendNumbers(json) : json;
    return plan ? respell(mended.toString('latin1'), plan) : mended;
  };
}

function planOf(type: DuckDBType, names: JsonNames): Plan | undefined {
  if (TIMESTAMPS.includes(type.typeId)) return { scalar: isoTimestamp };
  if (type.typeId === DuckDBTypeId.BLOB) return { scalar: base64 };
  if (type.typeId === DuckDBTypeId.FLOAT) return { scalar: shortestFloat };
  if ('valueType' in type) {
    const each = planOf(type.valueType, names);
    return each && { each };
  }
  if (!('entryTypes' in type)) return undefined;
  const members = type.entryTypes.map((entry) => planOf(entry, names));
  const keys = ('entryNames' in type ? type.entryNames : []).map((name) =>
    names.has(name) ? Buffer.from(JSON.stringify(names.get(name))).toString('latin1') : undefined,
  );
  return members.some(Boolean) || keys.some(Boolean) ? { members, keys } : undefined;
}

/** `json` has no white space, and a character for each byte. */
function respell(json: string, root: Plan): Buffer {
  let result = '';
  let copied = 0;
  const replace = (start: number, end: number, text: string): void => {
    result += json.slice(copied, start) + text;
    copied = end;
  };
  const walk = (start: number, plan: Plan | undefined): number => {
    const opening = json[start];
    if (opening !== '{' && opening !== '[') {
      const end = scalarEnd(json, start);
      if (plan && 'scalar' in plan && opening !== 'n') replace(start, end, plan.scalar(json.slice(start, end)));
      return end;
    }
    if (json[start + 1] === '}' || json[start + 1] === ']') return start + 2;
    let at = start;
    for (let index = 0; index === 0 || json[at] === ','; index++) {
      if (opening === '{') {
        const end = scalarEnd(json, at + 1);
        const key = plan && 'keys' in plan ? plan.keys[index] : undefined;
        if (key !== undefined) replace(at + 1, end, key);
        at = end;
      }
      at = walk(at + 1, plan && ('each' in plan ? plan.each : 'members' in plan ? plan.members[index] : undefined));
    }
    return at + 1;
  };
  walk(0, root);
  return Buffer.from(result + json.slice(copied), 'latin1');
}

function scalarEnd(json: string, start: number): number {
  let at = start + 1;
  if (json[start] !== '"') {
    while (at < json.length && !',]}'.includes(json[at]!)) at++;
    return at;
  }
  while (at < json.length && json[at] !== '"') at += json[at] === '\\' ? 2 : 1;
  return at + 1;
}

function isoTimestamp(json: string): string {
  return json.replace(/^("[\d-]+) ([\d:.]+)(?:\+00)?"$/, '$1T$2Z"');
}

function base64(json: string): string {
  const bytes = (JSON.parse(json) as string).replace(/\\x(..)/g, (_, hex: string) =>
    String.fromCharCode(parseInt(hex, 16)),
  );
  return `"${Buffer.from(bytes, 'latin1').toString('base64')}"`;
}

function shortestFloat(json: string): string {
  const value = Number(json);
  for (let digits = 1; digits <= 9 && value !== 0; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return String(short);
  }
  return json;
}
