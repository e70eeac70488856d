import type { Database } from '../duckdb/database.js';
import { identifier, literal } from '../duckdb/quote.js';
import { sliceFilters, spreadOf, storeRows, type TempRows } from '../duckdb/wide-rows.js';
import { EVENT_COLUMNS, OPERATION, type TableChanges, UNCHANGED } from '../spool/changes.js';
import { readSpoolSql } from '../spool/read.js';
import { convertSql, decodeSql, explainDecoding, keyIndexes, spooledColumns, type SpooledTable } from './decode.js';

/** The text of the error for an update that left a value unchanged in a row that the mirror lacks. */
export const NO_EARLIER_ROW = 'an update came for a row that the state lacks';

const isLive = (event: string): string => `${event}._lj_op <> ${OPERATION.delete}`;

/**
 * Makes the temporary table `into`, with the net change of each key: the table's columns, `_lj_live` (false for a
 * delete, which has only its key) and `_lj_time`. Only these rows are converted, so a bad value that was corrected
 * within the batch does no harm. `mirror` gives the rows from before the batch.
 */
export async function fold(
  db: Database,
  table: SpooledTable,
  { file, unchangedColumns }: TableChanges,
  mirror: string,
  into: string,
): Promise<TempRows> {
  const key = keyIndexes(table)
    .map((index) => `c${index}`)
    .join(', ');
  const events = await storeRows(db, 'events', [
    `from ${readSpoolSql(file, [...EVENT_COLUMNS, ...spooledColumns(table)])}`,
  ]);
  const carries = unchangedColumns.length > 0;
  const origins = carries && (await traceUnchanged(db, table, key, unchangedColumns, mirror));

  const values = table.columns.map(({ name }, index) => {
    const decode = (event: string): string => decodeSql(table, index, `${event}.c${index}`, 'e', isLive('e'));
    if (!unchangedColumns.includes(index)) return `${decode('e')} as ${identifier(name)}`;
    return `
      case when not ${isLive('e')} then null
           when e.c${index} is distinct from ${literal(UNCHANGED)} then ${decode('e')}
           when sent${index}._lj_seq is not null then ${decode(`sent${index}`)}
           when origins.root is not null then origins.c${index}
           else error(${literal(NO_EARLIER_ROW)}) end as ${identifier(name)}`;
  });
  const selects = sliceFilters(Math.max(events.slices, origins ? origins.slices : 1)).map((isInSlice) => {
    const carried = `from carried where ${isInSlice('last')}`;
    const sent = unchangedColumns.map((at) => {
      const earlier = `from (${events.select()}) where _lj_seq in (select sent${at} ${carried} and sent${at} < last)`;
      return `left join (${earlier}) sent${at} on sent${at}._lj_seq = carried.sent${at}`;
    });
    const joins = `
      left join (${carried}) carried on carried.last = e._lj_seq
      left join (from origins where ${isInSlice('last')}) origins using (root) ${sent.join(' ')}`;
    return `
      select ${values.join(', ')}, ${isLive('e')} as _lj_live, e._lj_time
      from (from events where ${isInSlice('_lj_seq')} and _lj_seq in (select max(_lj_seq) from events group by ${key})) e
      ${carries ? joins : ''}`;
  });
  const folded = await storeRows(db, into, selects, carries || spreadOf(db, file.longestLine) > 1).catch(
    (error: unknown) => explainDecoding(table, error),
  );
  await db.run(
    ['events', ...(carries ? ['lines', 'links', 'carried', 'origins'] : [])].map((it) => `drop table ${it}`).join(';'),
  );
  return folded;
}

/**
 * Follows each row through its changes of key. `carried` has, for each row's last event, the last event that sent each
 * column. `origins` has the mirror's values for rows of which some column was never sent.
 */
async function traceUnchanged(
  db: Database,
  table: SpooledTable,
  key: string,
  columns: readonly number[],
  mirror: string,
): Promise<TempRows> {
  const starts = `case when _lj_op in (${OPERATION.insert}, ${OPERATION.move}) then _lj_seq end`;
  // A line is a row's events under one key, named by its first event: negated, if the row was in the mirror.
  await db.run(`
    create temp table lines as
    select _lj_seq, coalesce(max(${starts}) over (partition by ${key} order by _lj_seq),
                             -min(_lj_seq) over (partition by ${key})) as line
    from events;
    create temp table links as
    select e._lj_seq as line, deleted.line as root
    from events e join lines deleted on deleted._lj_seq = e._lj_seq - 1 where e._lj_op = ${OPERATION.move}`);
  // Each pass halves the longest chain of moves.
  while (await db.run('update links set root = earlier.root from links earlier where links.root = earlier.line'));

  const sent = columns.map(
    (at) => `max(_lj_seq) filter (${isLive('e')} and c${at} is distinct from ${literal(UNCHANGED)}) as sent${at}`,
  );
  const sameKey = keyIndexes(table).map(
    (at) => `m.${identifier(table.columns[at]!.name)} = ${convertSql(table, at, `first.c${at}`)}`,
  );
  await db.run(`
    create temp table carried as
    select coalesce(root, line) as root, max(_lj_seq) as last, ${sent.join(', ')}
    from events e join lines using (_lj_seq) left join links using (line) group by 1`);
  const origins = `
    select carried.root, carried.last, ${columns.map((at) => `m.${identifier(table.columns[at]!.name)} as c${at}`).join(', ')}
    from carried join events first on first._lj_seq = -carried.root join (${mirror}) m on ${sameKey.join(' and ')}
    where ${columns.map((at) => `carried.sent${at} is null`).join(' or ')}`;
  return storeRows(db, 'origins', [origins]);
}
