import { identifier, literal } from '../duckdb/quote.js';
import type { StoredColumn } from './columns.js';

/** The folder of both null and the empty string. */
export const DEFAULT_PARTITION = '__HIVE_DEFAULT_PARTITION__';

/** What Hive escapes in a folder name. */
const SPECIAL_CHARACTER = String.raw`[\x00-\x1F\x7F"#%'*/:=?\\{\[\]^]`;

/** SQL for `_hoodie_record_key`. It is Hudi's spelling, except where that would give two keys one text. */
export function recordKeySql(key: readonly StoredColumn[]): string {
  if (key.length === 1) return keyTextSql(key[0]!);
  const parts = key.map((column) => {
    const text = keyTextSql(column);
    const mayHoldComma = !/^(INTEGER|BIGINT|DATE)$/.test(column.type);
    return `${literal(`${column.name}:`)} || ${mayHoldComma ? `replace(replace(${text}, '%', '%25'), ',', '%2C')` : text}`;
  });
  return parts.join(` || ',' || `);
}

function keyTextSql({ name, type }: StoredColumn): string {
  const value = identifier(name);
  // Adding zero turns -0 into 0, which SQL holds to be the same key.
  if (type === 'DOUBLE' || type === 'FLOAT') return `cast(${value} + 0 as varchar)`;
  if (type !== 'VARCHAR') return `cast(${value} as varchar)`;
  return `case when ${value} = '' then '__empty__' when ends_with(${value}, '__empty__') then '_' || ${value} else ${value} end`;
}

/** SQL for a row's partition path. It is slow: apply it to distinct values. */
export function partitionPathSql(partitionBy: readonly string[]): string {
  const segments = partitionBy.map((name) => {
    const characters = `string_split(nullif(cast(${identifier(name)} as varchar), ''), '')`;
    const escape = `if(regexp_matches(c, ${literal(SPECIAL_CHARACTER)}), printf('%%%02X', ascii(c)), c)`;
    const escaped = `array_to_string(list_transform(${characters}, lambda c: ${escape}), '')`;
    return `${literal(`${name}=`)} || coalesce(${escaped}, ${literal(DEFAULT_PARTITION)})`;
  });
  return segments.join(` || '/' || `) || `''`;
}

/** The name of a partition's folder, as `partitionPathSql` spells it. */
export function partitionFolder(column: string, text: string): string {
  const escape = (character: string): string => `%${Buffer.from(character).toString('hex').toUpperCase()}`;
  return `${column}=${text.replace(new RegExp(SPECIAL_CHARACTER, 'g'), escape) || DEFAULT_PARTITION}`;
}

/** The unescaped text of each folder in a partition path. */
export function partitionValues(path: string): string[] {
  return (path ? path.split('/') : []).map((segment) =>
    segment
      .slice(segment.indexOf('=') + 1)
      .replace(/%([0-7][0-9A-F])/g, (_, hex: string) => String.fromCharCode(parseInt(hex, 16))),
  );
}

/** Whether a partition path has a folder for each of these columns, and no other. */
export function isPartitionOf(partitionBy: readonly string[], path: string): boolean {
  return (path ? path.split('/') : []).map((segment) => segment.split('=')[0]).join() === partitionBy.join();
}
