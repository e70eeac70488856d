import type pg from 'pg';

export interface Column {
  readonly name: string;
  readonly duckdb: string;
  readonly flink: string;
}

const TYPES: Readonly<Record<string, readonly [duckdb: string, flink: string]>> = {
  integer: ['INTEGER', 'INT'],
  bigint: ['BIGINT', 'BIGINT'],
  'double precision': ['DOUBLE', 'DOUBLE'],
  text: ['VARCHAR', 'STRING'],
  uuid: ['VARCHAR', 'STRING'],
  jsonb: ['VARCHAR', 'STRING'],
  'timestamp with time zone': ['TIMESTAMPTZ', 'TIMESTAMP_LTZ(6)'],
};

/** The columns of a query as Postgres types them, in the other engines' words. */
export async function columnsOf(client: pg.Client, query: string): Promise<Column[]> {
  const { fields } = await client.query(`${query} limit 0`);
  const { rows } = await client.query<{ type: string }>(
    'select format_type(id, modifier) as type from unnest($1::oid[], $2::int[]) as types (id, modifier)',
    [fields.map((field) => field.dataTypeID), fields.map((field) => field.dataTypeModifier)],
  );
  return rows.map(({ type }, index) => {
    const [duckdb, flink] = TYPES[type] ?? Array<string>(2).fill(type.replace('numeric', 'DECIMAL'));
    return { name: fields[index]!.name, duckdb: duckdb!, flink: flink! };
  });
}
