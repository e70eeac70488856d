schema:
  - create table t0 (code varchar(9), a bigint, b smallint, s varchar(9), amount numeric(6,2), fixed char(3), caseless
    citext, body text, primary key (code)); alter table t0 replica identity default, alter body set storage external
  - create table t1 (id bigint, a bigint, b smallint, s varchar(9), amount numeric, caseless citext, body text, primary
    key (id)); alter table t1 replica identity default, alter body set storage external
  - create table t2 (id int, a bigint, b int, s varchar(9), amount numeric(6,2), fixed char(5), caseless citext, body
    text, primary key (id)); alter table t2 replica identity default, alter body set storage external
  - create table t3 (id int, a int, b bigint, s varchar(9), amount numeric(6,2), fixed char(3), body text, primary key
    (id)); alter table t3 replica identity full, alter body set storage external
queries:
  - sql:
      select r0.k as v6_0, r0.k as v6_1 from (select concat('0', 'k' || coalesce('(' || cast(r1.id as text) || ')', '-'))
      as k, r1.id as v0, r1.s as v1 from t2 r1 where r1.id is not null union all select concat('1', 'k' || coalesce('('
      || cast(r2.id as text) || ')', '-') || coalesce('(' || cast(r3.id as text) || ')', '-')) as k, r2.a as v0, r2.s as
      v1 from t3 r2 right join t1 r3 on r3.id = r2.b union all select concat('2', 'k' || coalesce('(' || cast(r4.code as
      text) || ')', '-')) as k, r4.b as v0, 'none' as v1 from t0 r4 where r4.s = 'b') r0 where exists (select * from t3
      r5 where r5.fixed = r0.v1)
    key:
      - v6_0
    answer:
      select r0.k as v6_0, r0.k as v6_1 from (select concat('0', 'k' || coalesce('(' || cast(r1.id as text) || ')',
      '-')) as k, r1.id as v0, r1.s as v1 from t2 r1 where r1.id is not null union all select concat('1', 'k' ||
      coalesce('(' || cast(r2.id as text) || ')', '-') || coalesce('(' || cast(r3.id as text) || ')', '-')) as k, r2.a
      as v0, r2.s as v1 from t3 r2 right join t1 r3 on r3.id = r2.b union all select concat('2', 'k' || coalesce('(' ||
      cast(r4.code as text) || ')', '-')) as k, r4.b as v0, 'none' as v1 from t0 r4 where r4.s = 'b') r0 where exists
      (select * from t3 r5 where r5.fixed = r0.v1)
steps:
  - insert into t1 values (1, 3, 1, 'a', 1, 'b', 'short') on conflict do nothing
  - insert into t3 values (3, null, 1, 'a ', null, 'b ', repeat('z', 2100)) on conflict do nothing
  - insert into t3 values (0, 4, null, E'\t\\é', 1.50, 'a', 'short') on conflict do nothing
