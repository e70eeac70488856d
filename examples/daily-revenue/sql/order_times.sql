-- The demo's orders have no time. This gives them one, and adds three days of orders.
alter table orders add column ordered_at timestamptz not null default now();

insert into orders (order_id, order_value, customer_id, ordered_at)
select 100 + n, 10 + n * 37 % 20000 / 100.0, 1 + n % 3, timestamptz '2026-05-28 00:00Z' + n * interval '15 minutes'
from generate_series(0, 287) n;
