/** A small schema in the manner of TPC-H, with joins in the manner of its queries 3, 5, 9, 13 and 21. */

const ORDERS = 1500;
const pick = (count: number) => `(1 + floor(random() * ${count}))::int`;
const oneOf = (...texts: string[]) => `(array['${texts.join("', '")}'])[${pick(texts.length)}]`;
const SEGMENT = oneOf('BUILDING', 'MACHINERY', 'FURNITURE');

const ordersSql = (first: number, last: number) => `
  insert into orders
  select n, ${pick(140)}, ${oneOf('F', 'O')}, date '1994-01-01' + ${pick(1000)} from generate_series(${first}, ${last}) n;
  insert into lineitem
  select o_orderkey, line, part, 1 + (part + ${pick(4)}) % 20, ${pick(50)}, ${pick(1e7)} / 100.0, ${pick(10)} / 100.0,
         o_orderdate + ${pick(60)}, o_orderdate + ${pick(60)}
  from (select *, ${pick(100)} as part from orders, generate_series(1, 1 + o_orderkey % 5) line
        where o_orderkey between ${first} and ${last}) lines`;

export const WHOLESALE_SCHEMA = `
  create table region (r_regionkey int primary key, r_name char(25));
  create table nation (n_nationkey int primary key, n_name char(25), n_regionkey int references region);
  create table supplier (s_suppkey int primary key, s_name char(25), s_nationkey int references nation);
  create table customer (c_custkey int primary key, c_mktsegment char(10), c_nationkey int references nation);
  create table part (p_partkey int primary key, p_name varchar(55));
  create table partsupp (ps_partkey int, ps_suppkey int, ps_supplycost numeric(15,2), primary key (ps_partkey, ps_suppkey));
  create table orders (o_orderkey bigint primary key, o_custkey int references customer, o_orderstatus char(1), o_orderdate date);
  create table lineitem (
    l_orderkey bigint references orders on update cascade on delete cascade, l_linenumber int, l_partkey int, l_suppkey int,
    l_quantity numeric(15,2), l_extendedprice numeric(15,2), l_discount numeric(15,2), l_commitdate date, l_receiptdate date,
    primary key (l_orderkey, l_linenumber));
  select setseed(0);
  insert into region values (1, 'ASIA'), (2, 'EUROPE');
  insert into nation select n, 'NATION ' || n, 1 + n % 2 from generate_series(1, 6) n;
  insert into supplier select n, 'Supplier ' || n, ${pick(6)} from generate_series(1, 20) n;
  insert into customer select n, ${SEGMENT}, ${pick(6)} from generate_series(1, 150) n;
  insert into part select n, ${oneOf('green', 'red', 'dark green')} || ' part' from generate_series(1, 100) n;
  insert into partsupp select p, 1 + (p + n) % 20, ${pick(1e5)} / 100.0 from generate_series(1, 100) p, generate_series(1, 4) n;
  ${ordersSql(1, ORDERS)}`;

/** New and deleted orders, as in TPC-H's refreshes, and a change to every other table. */
export function wholesaleChanges(round: number): string {
  return `
    select setseed(${round / 10});
    ${ordersSql(ORDERS + 100 * round, ORDERS + 100 * round + 50)};
    delete from orders where o_orderkey % 40 = ${round};
    update orders set o_orderkey = -o_orderkey, o_custkey = ${pick(150)} where o_orderkey % 100 = ${10 + round};
    update lineitem set l_discount = 0, l_receiptdate = l_receiptdate + 30 where l_orderkey % 50 = ${20 + round};
    update customer set c_mktsegment = ${SEGMENT}, c_nationkey = ${pick(6)} where c_custkey % 20 = ${round};
    update supplier set s_nationkey = ${pick(6)} where s_suppkey = ${round};
    update part set p_name = 'green again' where p_partkey % 25 = ${round};
    update partsupp set ps_supplycost = ps_supplycost + 1 where ps_partkey % 30 = ${round};
    update nation set n_name = 'RENAMED ${round}', n_regionkey = 3 - n_regionkey where n_nationkey = ${round};
    update region set r_name = '${round % 2 ? 'ASIA' : 'EUROPE'}' where r_regionkey = 2`;
}

const REVENUE = 'sum(l_extendedprice * (1 - l_discount))';

export const WHOLESALE_TABLES = {
  shipping_priority: {
    query: `
      select l_orderkey, o_orderdate, ${REVENUE} as revenue
      from customer, orders, lineitem
      where c_mktsegment = 'BUILDING' and c_custkey = o_custkey and l_orderkey = o_orderkey and o_orderdate < date '1996-03-15'
      group by l_orderkey, o_orderdate`,
    key: ['l_orderkey'],
  },
  local_supplier_volume: {
    query: `
      select n_name, ${REVENUE} as revenue
      from customer, orders, lineitem, supplier, nation, region
      where c_custkey = o_custkey and l_orderkey = o_orderkey and l_suppkey = s_suppkey and c_nationkey = s_nationkey
        and s_nationkey = n_nationkey and n_regionkey = r_regionkey and r_name = 'ASIA'
      group by n_name`,
    key: ['n_name'],
  },
  product_profit: {
    query: `
      select nation, o_year, sum(amount) as profit
      from (select n_name as nation, extract(year from o_orderdate) as o_year,
                   l_extendedprice * (1 - l_discount) - ps_supplycost * l_quantity as amount
            from part, supplier, lineitem, partsupp, orders, nation
            where s_suppkey = l_suppkey and ps_suppkey = l_suppkey and ps_partkey = l_partkey and p_partkey = l_partkey
              and o_orderkey = l_orderkey and s_nationkey = n_nationkey and p_name like '%green%') amounts
      group by nation, o_year`,
    key: ['nation', 'o_year'],
    partition_by: ['o_year'],
  },
  customer_orders: {
    query: `
      select c_custkey, count(o_orderkey) as open_orders
      from customer left join orders on c_custkey = o_custkey and o_orderstatus = 'O' group by c_custkey`,
    key: ['c_custkey'],
  },
  waiting_suppliers: {
    query: `
      select s_name, count(*) as waits
      from supplier, lineitem l1, orders
      where s_suppkey = l1.l_suppkey and o_orderkey = l1.l_orderkey and o_orderstatus = 'F' and l1.l_receiptdate > l1.l_commitdate
        and exists (select * from lineitem l2 where l2.l_orderkey = l1.l_orderkey and l2.l_suppkey <> l1.l_suppkey)
        and not exists (select * from lineitem l3
                        where l3.l_orderkey = l1.l_orderkey and l3.l_suppkey <> l1.l_suppkey and l3.l_receiptdate > l3.l_commitdate)
      group by s_name`,
    key: ['s_name'],
  },
};
