/** The columns of rows.jsonl. */
export const COLUMNS = `i INT, j INT, b BIGINT, sm SMALLINT, d DECIMAL(10,2), e DECIMAL(12,4), f DOUBLE, r FLOAT,
  s STRING, u STRING, n STRING, flag BOOLEAN, dt DATE, ts TIMESTAMP(3), ts6 TIMESTAMP(6), ts0 TIMESTAMP(0),
  tz TIMESTAMP_LTZ(3), arr ARRAY<INT>, m MAP<STRING, INT>, rw ROW<a INT, b STRING>, js STRING`;
