schema:
  - create table t0 (id bigint, a bigint, b int, s text, amount numeric(4,1), fixed char(3), caseless citext, body text,
    primary key (id)); alter table t0 replica identity default, alter body set storage external
  - create table t1 (id int, a int, b bigint, s text, caseless citext, primary key (id)); alter table t1 replica
    identity default
  - create table t2 (code varchar(9), id smallint, a int, b smallint, s text, amount numeric(6,2), fixed char(5),
    caseless citext, primary key (code, id)); alter table t2 replica identity default
queries:
  - sql:
      select r0.v2_4 as v3_0, r0.v2_4 as v3_1 from (select r1.s as v2_0, lower(r1.s) as v2_1, grouping(r1.s, lower(r1.s))
      as v2_2, min(r1.id) as v2_3, 'k' || coalesce('(' || cast(r1.s as text) || ')', '-') || coalesce('(' ||
      cast(lower(r1.s) as text) || ')', '-') || coalesce('(' || cast(grouping(r1.s, lower(r1.s)) as text) || ')', '-')
      as v2_4 from t2 r1 group by r1.s, rollup (lower(r1.s))) r0
    key:
      - v3_0
    answer: select r0.v2_4 as v3_0, r0.v2_4 as v3_1 from (select r1.s as v2_0, lower(r1.s) as v2_1, grouping(r1.s,
      lower(r1.s)) as v2_2, min(r1.id) as v2_3, 'k' || coalesce('(' || cast(r1.s as text) || ')', '-') || coalesce('('
      || cast(lower(r1.s) as text) || ')', '-') || coalesce('(' || cast(grouping(r1.s, lower(r1.s)) as text) || ')',
      '-') as v2_4 from t2 r1 group by r1.s, rollup (lower(r1.s))) r0
steps:
  - -- checkpoint
  - insert into t2 values ('a', 1, 4, null, 'A', -0.5, '', 'a') on conflict do nothing
