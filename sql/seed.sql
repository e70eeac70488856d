insert into customers (customer_id, name, city, state) values
  (1, 'Alice', 'Seattle', 'WA'),
  (2, 'Bob', 'Portland', 'OR'),
  (3, 'Carol', 'San Diego', 'CA');

insert into orders (order_id, order_value, customer_id) values
  (1, 100.5, 1),
  (2, 250, 2),
  (3, 75.25, 3);
