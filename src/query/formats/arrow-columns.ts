/** DuckDB's Node API has no Arrow export, but the two lay most types out alike. */
import { type Arrow, arrow } from '../../packages/arrow.js';
import { bindings, type DuckDBType, DuckDBTypeId } from '../../packages/duckdb.js';
import { fieldName, mapTypeSql } from './result.js';
import { type Cells, countOf, isSet, packBits, readFixed, readStrings, readValidity } from './vectors.js';

const SAME_LAYOUT: Partial<Record<DuckDBTypeId, Arrow.DataType>> = {
  [DuckDBTypeId.BOOLEAN]: new arrow.Bool(),
  [DuckDBTypeId.TINYINT]: new arrow.Int8(),
  [DuckDBTypeId.SMALLINT]: new arrow.Int16(),
  [DuckDBTypeId.INTEGER]: new arrow.Int32(),
  [DuckDBTypeId.BIGINT]: new arrow.Int64(),
  [DuckDBTypeId.UTINYINT]: new arrow.Uint8(),
  [DuckDBTypeId.USMALLINT]: new arrow.Uint16(),
  [DuckDBTypeId.UINTEGER]: new arrow.Uint32(),
  [DuckDBTypeId.UBIGINT]: new arrow.Uint64(),
  [DuckDBTypeId.FLOAT]: new arrow.Float32(),
  [DuckDBTypeId.DOUBLE]: new arrow.Float64(),
  [DuckDBTypeId.DATE]: new arrow.DateDay(),
  [DuckDBTypeId.TIME]: new arrow.TimeMicrosecond(),
  [DuckDBTypeId.TIMESTAMP_S]: new arrow.TimestampSecond(),
  [DuckDBTypeId.TIMESTAMP_MS]: new arrow.TimestampMillisecond(),
  [DuckDBTypeId.TIMESTAMP]: new arrow.TimestampMicrosecond(),
  [DuckDBTypeId.TIMESTAMP_NS]: new arrow.TimestampNanosecond(),
  [DuckDBTypeId.TIMESTAMP_TZ]: new arrow.TimestampMicrosecond('UTC'),
  [DuckDBTypeId.BLOB]: new arrow.Binary(),
};

export function arrowType(type: DuckDBType): Arrow.DataType {
  const field = (name: string, child: DuckDBType, nullable = true): Arrow.Field<Arrow.DataType> =>
    new arrow.Field(name, arrowType(child), nullable);
  switch (type.typeId) {
    case DuckDBTypeId.DECIMAL:
      return new arrow.Decimal(type.scale, type.width, 128);
    case DuckDBTypeId.HUGEINT:
    case DuckDBTypeId.UHUGEINT:
      return new arrow.Decimal(0, 38, 128);
    case DuckDBTypeId.LIST:
    case DuckDBTypeId.ARRAY:
      return new arrow.List(field('item', type.valueType));
    case DuckDBTypeId.MAP: {
      const entry = new arrow.Struct<{ key: Arrow.DataType; value: Arrow.DataType }>([
        field('key', type.keyType, false),
        field('value', type.valueType),
      ]);
      return new arrow.Map_(new arrow.Field('entries', entry, false));
    }
    case DuckDBTypeId.STRUCT:
      return new arrow.Struct(type.entryTypes.map((entry, index) => field(fieldName(type, index), entry)));
    default:
      return SAME_LAYOUT[type.typeId] ?? new arrow.Utf8();
  }
}

/** The type to cast a column to, so that its vectors are what `arrowData` takes them for. */
export function transferTypeSql(type: DuckDBType): string {
  return mapTypeSql(type, (scalar) => {
    const target = arrowType(scalar);
    // DuckDB packs decimals of fewer digits into fewer bytes.
    if (arrow.DataType.isDecimal(target)) return `DECIMAL(38,${target.scale})`;
    return arrow.DataType.isUtf8(target) ? 'VARCHAR' : scalar.toString();
  });
}

export function arrowData(type: Arrow.DataType, cells: Cells): Arrow.Data {
  const length = countOf(cells);
  const validity = readValidity(cells);
  const data = (offsets?: Int32Array, values?: ArrayBufferView, children: Arrow.Data[] = []): Arrow.Data =>
    new arrow.Data(type, 0, length, validity ? -1 : 0, [offsets, values, validity] as never, children);

  switch (type.typeId) {
    case arrow.Type.Bool: {
      const bytes = readFixed(cells, 1);
      const bits = packBits(length, (row) => bytes[row] !== 0);
      return data(undefined, bits);
    }
    case arrow.Type.Utf8:
    case arrow.Type.Binary: {
      const { offsets, bytes } = readStrings(cells, validity);
      return data(offsets, bytes);
    }
    case arrow.Type.List:
    case arrow.Type.Map: {
      const { offsets, items } = readLists(cells, validity);
      return data(offsets, undefined, [arrowData(type.children[0]!.type as Arrow.DataType, items)]);
    }
    case arrow.Type.Struct: {
      const children = type.children.map((field: Arrow.Field<Arrow.DataType>, index) =>
        arrowData(field.type, { ...cells, vector: bindings.struct_vector_get_child(cells.vector, index) }),
      );
      return data(undefined, undefined, children);
    }
    default: {
      const Values = type.ArrayType as Uint32ArrayConstructor;
      const width = arrow.DataType.isDecimal(type) ? 16 : Values.BYTES_PER_ELEMENT;
      // A copy, since the chunk's memory is used again.
      return data(undefined, new Values(readFixed(cells, width).buffer.slice(0)));
    }
  }
}

/** A DuckDB list is a 64-bit start and length, anywhere in the child vector. Arrow's items lie in order. */
function readLists(cells: Cells, validity: Uint8Array | undefined): { offsets: Int32Array; items: Cells } {
  const count = countOf(cells);
  const words = new Uint32Array(readFixed(cells, 16).buffer);
  const offsets = new Int32Array(count + 1);
  for (let row = 0; row < count; row++) {
    offsets[row + 1] = offsets[row]! + (isSet(validity, row) ? words[row * 4 + 2]! : 0);
  }
  const rows = new Uint32Array(offsets[count]!);
  for (let row = 0; row < count; row++) {
    for (let item = offsets[row]!; item < offsets[row + 1]!; item++)
      rows[item] = words[row * 4]! + item - offsets[row]!;
  }
  const { vector } = cells;
  return {
    offsets,
    items: { vector: bindings.list_vector_get_child(vector), size: bindings.list_vector_get_size(vector), rows },
  };
}
