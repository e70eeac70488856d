import { identifier } from '../duckdb/quote.js';
import { LakejoinError } from '../errors.js';
import { type DuckDBType, DuckDBTypeId } from '../packages/duckdb.js';
import { storableName } from './columns.js';

/**
 * SQL for a value whose structs have `storableName`s for their fields, at any depth. A cast would not do, since it
 * matches fields by name. `path` names the value in a `config` error, which calls the query "it".
 */
export function withStorableNames(value: string, type: DuckDBType, path: string, depth = 0): string {
  const item = `_lj_item${depth}`;
  switch (type.typeId) {
    case DuckDBTypeId.LIST:
    case DuckDBTypeId.ARRAY: {
      const renamed = withStorableNames(item, type.valueType, path, depth + 1);
      return renamed === item ? value : `list_transform(${value}, lambda ${item}: ${renamed})`;
    }
    case DuckDBTypeId.MAP: {
      const renamed = withStorableNames(item, type.valueType, path, depth + 1);
      if (renamed === item) return value;
      return `map(map_keys(${value}), list_transform(map_values(${value}), lambda ${item}: ${renamed}))`;
    }
    case DuckDBTypeId.STRUCT: {
      refuseFields(type.entryNames, path);
      const fields = type.entryNames.map((name, index) => {
        const field = `(${value}).${identifier(name)}`;
        const renamed = withStorableNames(field, type.entryTypes[index]!, `${path}.${name}`, depth);
        const isSame = renamed === field && storableName(name) === name;
        return { sql: `${identifier(storableName(name))} := ${renamed}`, isSame };
      });
      if (fields.every(({ isSame }) => isSame)) return value;
      return `case when ${value} is not null then struct_pack(${fields.map(({ sql }) => sql).join(', ')}) end`;
    }
    default:
      return value;
  }
}

function refuseFields(names: readonly string[], path: string): void {
  const stored = names.map((name) => storableName(name).toLowerCase());
  const repeated = stored.find((name, index) => stored.indexOf(name) < index);
  const problem =
    names.length === 0 || names.includes('')
      ? 'is a struct without named fields'
      : repeated && `has two fields that would both be named ${repeated}`;
  if (!problem) return;
  const remedy = 'Leave it out, build it anew with struct_pack, or store it as text with to_json.';
  throw new LakejoinError('config', `Its ${path} ${problem}, which Hudi cannot store.`, remedy);
}
