/** What a partition's path says about its rows. */
import type { StoredColumn } from '../../hudi/columns.js';
import { DEFAULT_PARTITION, isPartitionOf, partitionValues } from '../../hudi/keys.js';
import type { HudiTable } from '../../hudi/table.js';

/** Types whose text gives the value back. Floats are not among them: 0 and -0 may share a folder. */
const EXACT_TYPES = /^(VARCHAR|BOOLEAN|INTEGER|BIGINT|DATE|TIMESTAMPTZ|DECIMAL\(\d+,\d+\))$/;
/** Other writers spell times in their own zone, or name the folder by a pattern. */
const PORTABLE_TYPES = /^(VARCHAR|INTEGER|BIGINT)$/;
const PLAIN_KEY_GENERATOR = /^org\.apache\.hudi\.keygen\.(Simple|Complex)(Avro)?KeyGenerator$/;

/** The partition columns whose values can be told from a path. */
export function prunableColumns(table: HudiTable): StoredColumn[] {
  const { columns, definition, properties } = table;
  if (!isOurs(table) && !PLAIN_KEY_GENERATOR.test(properties['hoodie.table.keygenerator.class'] ?? '')) return [];
  const types = isOurs(table) ? EXACT_TYPES : PORTABLE_TYPES;
  return columns.filter(({ name, type }) => definition.partitionBy.includes(name) && types.test(type));
}

/** Every combination of texts that the columns can have in a partition, or nothing if the path does not tell. */
export function possibleValues(
  table: HudiTable,
  columns: readonly StoredColumn[],
  partition: string,
): (string | null)[][] | undefined {
  const { partitionBy } = table.definition;
  // A rebuild may have changed the partition columns since this one was written.
  if (isOurs(table) && !isPartitionOf(partitionBy, partition)) return undefined;
  const texts = isOurs(table) ? partitionValues(partition) : plainValues(table, partition);
  if (texts?.length !== partitionBy.length) return undefined;
  return columns.reduce<(string | null)[][]>(
    (combinations, { name, type }) => {
      const text = texts[partitionBy.indexOf(name)]!;
      // Hudi once called the folder `default`. A string may also be the folder's very name.
      const isDefault = text === DEFAULT_PARTITION || (text === 'default' && !isOurs(table));
      const values = !isDefault ? [text] : type === 'VARCHAR' ? [null, '', text] : [null];
      return combinations.flatMap((before) => values.map((value) => [...before, value]));
    },
    [[]],
  );
}

function isOurs({ properties }: HudiTable): boolean {
  return Boolean(properties['lakejoin.owner']);
}

/** Only folder names that mean the same whichever way their writer escapes. */
function plainValues({ definition, properties }: HudiTable, partition: string): string[] | undefined {
  const hasNames = properties['hoodie.datasource.write.hive_style_partitioning'] === 'true';
  const texts = partition.split('/').map((folder, index) => {
    const prefix = hasNames ? `${definition.partitionBy[index]}=` : '';
    return folder.startsWith(prefix) ? folder.slice(prefix.length) : '';
  });
  return texts.every((text) => /^[\w.-]+$/.test(text)) ? texts : undefined;
}
