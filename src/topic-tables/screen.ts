import type { Database } from '../duckdb/database.js';
import { identifier } from '../duckdb/quote.js';
import { partitionPathSql } from '../hudi/keys.js';
import type { Message, Reject } from '../kafka/message.js';
import { MAX_FOLDER_BYTES } from '../sink/placement.js';
import type { TopicTable } from './plan.js';

/** Leaves room in S3's 1,024 bytes for the table's prefix and a file's name. */
const MAX_PATH_BYTES = 700;

interface Flaw {
  readonly condition: string;
  readonly problem: string;
}

/** Finds the messages that give a row which the table cannot hold. `rows` is a SELECT of `storedSql`. */
export async function screenRows(
  db: Database,
  table: TopicTable,
  rows: string,
  messages: readonly Message[],
): Promise<Reject[]> {
  const flaws = flawsOf(table);
  const named = table.partitionBy.map((index) => `c${index} as ${identifier(`_lj_${nameOf(table, index)}`)}`);
  const cases = flaws.map(({ condition }, index) => `when ${condition} then ${index}`);
  const found = await db.rows<{ message: number; flaw: number }>(`
    select _lj_message::integer as message, min(_lj_flaw) as flaw
    from (select _lj_message, case ${cases.join(' ')} end as _lj_flaw from (select ${['*', ...named].join(', ')} from (${rows})))
    where _lj_flaw is not null group by _lj_message`);
  return found.map(({ message, flaw }) => {
    const reason = `It gives ${table.definition.name} a row ${flaws[flaw]!.problem}.`;
    return { message: messages[message]!, reason, summary: reason };
  });
}

function flawsOf(table: TopicTable): Flaw[] {
  const flaws = (indexes: readonly number[], make: (index: number, name: string) => Flaw): Flaw[] =>
    indexes.map((index) => make(index, nameOf(table, index)));
  // The limit on the whole path is shared out, so that a rule is about one column.
  const limit = Math.min(MAX_FOLDER_BYTES, Math.floor(MAX_PATH_BYTES / table.partitionBy.length));
  return [
    ...flaws(table.fallible, (index, name) => ({
      condition: `_lj_misfit${index}`,
      problem: `whose ${name} is too large for Hudi`,
    })),
    ...flaws(table.key, (index, name) => ({ condition: `c${index} is null`, problem: `whose key ${name} is null` })),
    { condition: `c${table.rank[0]!} is null`, problem: `whose order_by column ${table.orderBy} is null` },
    ...flaws(table.partitionBy, (index, name) => ({
      // Escaping is slow, and at most triples a value.
      condition: `if(3 * strlen(c${index}::varchar) + ${name.length} < ${limit}, false,
                     strlen(${partitionPathSql([`_lj_${name}`])}) - strlen('_lj_') > ${limit})`,
      problem: `whose ${name} needs a partition folder with a name of over ${limit} bytes`,
    })),
  ];
}

function nameOf({ columns }: TopicTable, index: number): string {
  return columns[index]!.name;
}
