import { crc32 } from 'node:zlib';

export const PROPERTIES_PATH = '.hoodie/hoodie.properties';
export const PARTITION_METADATA_NAME = '.hoodie_partition_metadata';
export const PAYLOAD_CLASS = 'org.apache.hudi.common.model.OverwriteWithLatestAvroPayload';

/** A table whose files are only ever replaced whole has an empty `key` and `precombine`. */
export interface TableDefinition {
  readonly name: string;
  readonly key: readonly string[];
  readonly partitionBy: readonly string[];
  readonly precombine: string;
}

export type Properties = Readonly<Record<string, string | undefined>>;

/** `owner` names the one pipeline that may write the table. */
export function tableProperties(table: TableDefinition, owner: string): Properties {
  return {
    'hoodie.table.name': table.name,
    'hoodie.table.type': 'MERGE_ON_READ',
    'hoodie.table.version': '6',
    'hoodie.timeline.layout.version': '1',
    'hoodie.table.timeline.timezone': 'UTC',
    'hoodie.table.recordkey.fields': table.key.join(',') || undefined,
    'hoodie.table.partition.fields': table.partitionBy.join(',') || undefined,
    'hoodie.table.precombine.field': table.precombine || undefined,
    'hoodie.table.keygenerator.class': `org.apache.hudi.keygen.${keyGenerator(table)}KeyGenerator`,
    'hoodie.compaction.payload.class': PAYLOAD_CLASS,
    'hoodie.compaction.record.merger.strategy': 'eeb8d96f-b1e4-49fd-bbf8-28ac514178e5',
    'hoodie.datasource.write.hive_style_partitioning': 'true',
    'hoodie.datasource.write.partitionpath.urlencode': 'true',
    'hoodie.datasource.write.drop.partition.columns': 'false',
    'hoodie.archivelog.folder': 'archived',
    'hoodie.table.checksum': String(crc32(`.${table.name}`)),
    'lakejoin.owner': owner,
  };
}

function keyGenerator({ key, partitionBy }: TableDefinition): string {
  if (partitionBy.length === 0) return 'Nonpartitioned';
  return key.length <= 1 && partitionBy.length === 1 ? 'Simple' : 'Complex';
}

export function definitionOf(name: string, properties: Properties): TableDefinition {
  const list = (key: string): string[] => (properties[key] ?? '').split(',').filter(Boolean);
  return {
    name,
    key: list('hoodie.table.recordkey.fields'),
    partitionBy: list('hoodie.table.partition.fields'),
    precombine: properties['hoodie.table.precombine.field'] ?? '',
  };
}

/** Our values are plain ASCII names, so nothing needs Java's escapes. */
export function formatProperties(properties: Properties): string {
  return Object.entries(properties)
    .flatMap(([key, value]) => (value === undefined ? [] : `${key}=${value}\n`))
    .join('');
}

export function parseProperties(text: string): Properties {
  return Object.fromEntries(Array.from(text.matchAll(/^([^#=\n]+)=(.*)$/gm), (match) => [match[1]!, match[2]!]));
}
