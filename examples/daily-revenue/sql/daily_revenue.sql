-- A sum of decimals is exact, where one of doubles depends on the order of the rows.
select customer_state, count(*) as orders, sum(price::decimal(18, 2)) as revenue
from enriched_orders
where ordered_at >= $interval_start and ordered_at < $interval_end
group by customer_state
