create table customers (
  customer_id int primary key,
  name text,
  city text,
  state text
);

create table orders (
  order_id int primary key,
  order_value double precision,
  customer_id int
);
