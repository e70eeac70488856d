select o.order_id, c.name as customer_name, c.city as customer_city,
       c.state as customer_state, o.order_value as price, o.ordered_at
from orders o join customers c using (customer_id)
