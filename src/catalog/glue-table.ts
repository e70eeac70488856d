/** An entry in Glue's terms, laid over what Glue has so that what users added stays. */
import { isDeepStrictEqual } from 'node:util';
import { LakejoinError } from '../errors.js';
import type { AvroField } from '../hudi/avro-schema.js';
import type { Column, Partition, PartitionInput, StorageDescriptor, Table, TableInput } from '../packages/glue.js';
import { type Entry, OUTPUT_FORMAT, SERDE, SPARK_SCHEMA, valuesOf } from './entries.js';
import { hiveType } from './types.js';

export function tableInput(entry: Entry, existing: Table | undefined): TableInput {
  const kept = keptInput(entry.name, existing);
  const parameters = Object.entries(kept.Parameters ?? {}).filter(([key]) => !key.startsWith(SPARK_SCHEMA));
  const known = [...(kept.StorageDescriptor?.Columns ?? []), ...(kept.PartitionKeys ?? [])];
  const columnOf = ({ name, type }: AvroField): Column => ({
    ...known.find(({ Name }) => Name?.toLowerCase() === name.toLowerCase()),
    Name: name.toLowerCase(),
    Type: hiveType(type),
  });
  const serde = kept.StorageDescriptor?.SerdeInfo;
  return {
    ...kept,
    TableType: 'EXTERNAL_TABLE',
    Parameters: {
      ...Object.fromEntries(parameters),
      ...entry.tableProperties,
      EXTERNAL: 'TRUE',
      // Athena would otherwise be free to look for a metadata table, which we do not write.
      'hudi.metadata-listing-enabled': 'FALSE',
    },
    PartitionKeys: entry.partitionKeys.map(columnOf),
    StorageDescriptor: {
      ...kept.StorageDescriptor,
      Columns: entry.columns.map(columnOf),
      Location: entry.location,
      InputFormat: entry.inputFormat,
      OutputFormat: OUTPUT_FORMAT,
      SerdeInfo: {
        ...serde,
        SerializationLibrary: SERDE,
        Parameters: { 'serialization.format': '1', ...serde?.Parameters, ...entry.serdeProperties },
      },
    },
  };
}

export function isTableCurrent(existing: Table, input: TableInput): boolean {
  return isDeepStrictEqual(keptInput(input.Name!, existing), input);
}

/** An update replaces the whole table, so it has to repeat all that may be set. */
function keptInput(Name: string, table: Partial<Table> = {}): TableInput {
  const { Description, Owner, LastAccessTime, LastAnalyzedTime, Retention } = table;
  const { TableType, Parameters, PartitionKeys = [], StorageDescriptor } = table;
  const notes = { Description, Owner, LastAccessTime, LastAnalyzedTime, Retention };
  return { Name, ...notes, TableType, Parameters, PartitionKeys, StorageDescriptor };
}

export function partitionInput(entry: Entry, table: TableInput, path: string, existing?: Partition): PartitionInput {
  const { Columns, InputFormat, OutputFormat, SerdeInfo } = table.StorageDescriptor!;
  const kept = existing?.StorageDescriptor;
  const Parameters = { ...kept?.SerdeInfo?.Parameters, ...SerdeInfo!.Parameters };
  return {
    Values: valuesOf(entry, path),
    Parameters: existing?.Parameters,
    StorageDescriptor: {
      ...(kept ?? table.StorageDescriptor),
      Location: `${entry.location}/${path}`,
      Columns,
      InputFormat,
      OutputFormat,
      SerdeInfo: { ...SerdeInfo, Parameters },
    },
  };
}

/** Compares what decides how its files are read. */
export function isPartitionCurrent(existing: Partition, input: PartitionInput): boolean {
  const essence = (storage: StorageDescriptor | undefined): unknown[] => [
    locationOf(storage),
    storage?.InputFormat,
    storage?.SerdeInfo?.SerializationLibrary,
    storage?.Columns?.map(({ Name, Type }) => [Name, Type]),
  ];
  return isDeepStrictEqual(essence(existing.StorageDescriptor), essence(input.StorageDescriptor));
}

/** In our spelling. */
export function locationOf(storage: StorageDescriptor | undefined): string {
  return (storage?.Location ?? '').replace(/^s3[an]:/, 's3:').replace(/\/+$/, '');
}

/** Throws unless the table describes the files at `location`. */
export function refuseForeignTable(database: string, table: Table, location: string): void {
  const actual = locationOf(table.StorageDescriptor);
  // A link shows its target's location.
  if (actual === location && !table.TargetTable) return;
  const problem = actual && !table.TargetTable ? `points at ${actual}, not at ${location}` : 'is a view or a link';
  throw new LakejoinError(
    'fatal',
    `The Glue table ${database}.${table.Name} ${problem}, so it is left as it is.`,
    "Drop that table in Glue, set catalog.glue to another database, or give lakejoin's table another name.",
    { summary: `The Glue table ${database}.${table.Name} points elsewhere, so it is left as it is.` },
  );
}
