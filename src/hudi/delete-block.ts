/** The content of a delete block: a version, a length and one Avro `HoodieDeleteRecordList`. */
import type Avro from 'avsc';
import { require } from '../packages/require.js';

const CONTENT_VERSION = 3;
const PREFIX_BYTES = 8;

interface Codecs {
  readonly written: Avro.Type;
  readonly count: Avro.Type;
  /** One record, up to the items of an ordering value that is an array. */
  readonly record: Avro.Type;
  readonly orderingItem: Avro.Type;
}

interface DeleteRecord {
  readonly recordKey: string | null;
  readonly orderingVal: { readonly ArrayWrapper?: { readonly hasItems: number } } | null;
}

let codecs: Codecs | undefined;

/** Loading avsc takes 15 ms, which a query over a table without deletes need not pay. */
function loadCodecs(): Codecs {
  const avro = require('avsc') as typeof Avro;
  const record = (name: string, fields: Record<string, unknown>): Avro.Type =>
    avro.Type.forSchema({
      type: 'record',
      name,
      fields: Object.entries(fields).map(([name, type]) => ({ name, type: type as Avro.Schema })),
    });

  // Ordering values are only stepped over, and avsc's own long refuses those above 2^53.
  const ignore = (): number => 0;
  const anyLong = avro.types.LongType.__with({
    fromBuffer: ignore,
    toBuffer: ignore,
    fromJSON: ignore,
    toJSON: ignore,
    isValid: ignore,
    compare: ignore,
  });
  const scalars = Object.entries({
    Boolean: 'boolean',
    Int: 'int',
    Long: anyLong,
    Float: 'float',
    Double: 'double',
    Bytes: 'bytes',
    String: 'string',
    Date: 'int',
    Decimal: 'bytes',
    TimeMicros: anyLong,
    TimestampMicros: anyLong,
  }).map(([name, value]) => record(`${name}Wrapper`, { value }));
  const deleteRecord = record('HoodieDeleteRecord', {
    recordKey: ['null', 'string'],
    partitionPath: ['null', 'string'],
    // `hasItems` is the branch number of a nullable array.
    orderingVal: ['null', ...scalars, record('ArrayWrapper', { hasItems: 'int' })],
  });

  return {
    written: avro.Type.forSchema({ type: 'array', items: deleteRecord }),
    count: avro.Type.forSchema('long'),
    record: deleteRecord,
    orderingItem: record('Item', { value: ['null', ...scalars, record('LocalDateWrapper', { value: 'int' })] }),
  };
}

export function encodeDeletes(partitionPath: string, keys: readonly string[]): Buffer {
  const { written } = (codecs ??= loadCodecs());
  // Int 0 is the one ordering value that every reader takes as "delete whatever came before".
  const orderingVal = { IntWrapper: { value: 0 } };
  const list = written.toBuffer(keys.map((recordKey) => ({ recordKey, partitionPath, orderingVal })));
  const prefix = Buffer.alloc(PREFIX_BYTES);
  prefix.writeInt32BE(CONTENT_VERSION, 0);
  prefix.writeInt32BE(list.length, 4);
  return Buffer.concat([prefix, list]);
}

/** The deleted keys. Throws a plain error that says what is wrong with the bytes. */
export function decodeDeletes(content: Buffer): string[] {
  const { count, record, orderingItem } = (codecs ??= loadCodecs());
  if (content.length < PREFIX_BYTES) throw new Error('the delete list is cut short');
  const version = content.readInt32BE(0);
  if (version !== CONTENT_VERSION) throw new Error(`the delete list has the unknown version ${version}`);
  if (content.readInt32BE(4) !== content.length - PREFIX_BYTES) throw new Error('the delete list has a wrong length');

  let offset = PREFIX_BYTES;
  function read<Value>(type: Avro.Type): Value {
    const decoded = type.decode(content, offset);
    if (decoded.offset < 0) throw new Error('the delete list is cut short');
    offset = decoded.offset;
    return decoded.value as Value;
  }
  // avsc would trust an array's count, and allocate and loop for it. Here the bytes run out first.
  function readArray(readItem: () => void): void {
    for (let items = read<number>(count); items !== 0; items = read<number>(count)) {
      // A negative count is followed by the size of its items.
      if (items < 0) read(count);
      for (let left = Math.abs(items); left > 0; left--) readItem();
    }
  }

  const keys: string[] = [];
  readArray(() => {
    const { recordKey, orderingVal } = read<DeleteRecord>(record);
    if (recordKey === null) throw new Error('a delete has no key');
    if (orderingVal?.ArrayWrapper?.hasItems) readArray(() => read(orderingItem));
    keys.push(recordKey);
  });
  if (offset !== content.length) throw new Error('bytes follow the delete list');
  return keys;
}
