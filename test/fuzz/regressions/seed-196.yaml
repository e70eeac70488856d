schema:
  - create table t0 (id bigint, a smallint, b smallint, s text, fixed char(5), caseless citext, body text, primary key
    (id)); alter table t0 replica identity default, alter body set storage external
  - create table t1 (id bigint, a bigint, b int, s varchar(9), amount numeric, fixed char(5), primary key (id)); alter
    table t1 replica identity default
  - create table t2 (code text, a int, b bigint, s text, amount numeric(6,2), body text, primary key (code)); alter
    table t2 replica identity default, alter body set storage external
queries:
  - sql:
      with with_r0 as (select r1.id as v2_0, r1.id as v2_1, row_number() over (partition by r1.s, r1.id order by r1.a asc
      nulls last, r1.id) as v2_2 from t1 r1 qualify v2_2 = 1) select r0.v2_0 as v7_0, count(*) as v7_1, 'k' ||
      coalesce('(' || cast(r0.v2_0 as text) || ')', '-') as v7_2 from with_r0 r0 right join (t1 r3 inner join with_r0 r4
      on r4.v2_0 = r3.id) on r3.id = r0.v2_0 inner join t0 r5 on r5.id = r0.v2_0 inner join t0 r6 on r6.id = r0.v2_0
      group by r0.v2_0
    key:
      - v7_2
    answer:
      with with_r0 as (select * from (select r1.id as v2_0, r1.id as v2_1, row_number() over (partition by r1.s, r1.id
      order by r1.a asc nulls last, r1.id) as v2_2 from t1 r1) w where v2_2 = 1) select r0.v2_0 as v7_0, count(*) as
      v7_1, 'k' || coalesce('(' || cast(r0.v2_0 as text) || ')', '-') as v7_2 from with_r0 r0 right join (t1 r3 inner
      join with_r0 r4 on r4.v2_0 = r3.id) on r3.id = r0.v2_0 inner join t0 r5 on r5.id = r0.v2_0 inner join t0 r6 on
      r6.id = r0.v2_0 group by r0.v2_0
steps: []
