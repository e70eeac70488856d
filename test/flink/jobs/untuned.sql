-- The shop's job as it is often first written.
SET execution.checkpointing.interval = 1min;

CREATE TABLE IF NOT EXISTS customers (
  db_name STRING METADATA FROM 'database_name' VIRTUAL,
  table_name STRING METADATA VIRTUAL,
  operation_ts TIMESTAMP_LTZ(3) METADATA FROM 'op_ts' VIRTUAL,
  customer_id INT NOT NULL,
  name STRING,
  city STRING,
  state STRING,
  PRIMARY KEY (customer_id) NOT ENFORCED
) WITH (
  'connector' = 'postgres-cdc',
  'hostname' = '127.0.0.1',
  'port' = '5432',
  'username' = 'postgres',
  'password' = 'hunter2hunter2',
  'database-name' = 'shop',
  'schema-name' = 'public',
  'table-name' = 'customers',
  'slot.name' = 'flink_customers',
  'decoding.plugin.name' = 'pgoutput'
);

CREATE TABLE IF NOT EXISTS orders (
  db_name STRING METADATA FROM 'database_name' VIRTUAL,
  table_name STRING METADATA VIRTUAL,
  operation_ts TIMESTAMP_LTZ(3) METADATA FROM 'op_ts' VIRTUAL,
  order_id BIGINT NOT NULL,
  order_value DOUBLE PRECISION,
  customer_id INT,
  PRIMARY KEY (order_id) NOT ENFORCED
) WITH (
  'connector' = 'postgres-cdc',
  'hostname' = '127.0.0.1',
  'port' = '5432',
  'username' = 'postgres',
  'password' = 'hunter2hunter2',
  'database-name' = 'shop',
  'schema-name' = 'public',
  'table-name' = 'orders',
  'slot.name' = 'flink_orders',
  'decoding.plugin.name' = 'pgoutput'
);

CREATE TEMPORARY TABLE `enriched_orders_sink` (
  `order_id` STRING PRIMARY KEY NOT ENFORCED,
  `customer_name` STRING,
  `customer_state` STRING,
  `price` STRING COMMENT 'As text.',
  `origin` STRING,
  `changed_at` TIMESTAMP(3)
) PARTITIONED BY (`customer_state`) WITH (
  'connector' = 'hudi',
  'path' = 's3a://lake/silver/enriched_orders',
  'table.type' = 'MERGE_ON_READ',
  'hoodie.datasource.write.recordkey.field' = 'order_id',
  'write.precombine.field' = 'changed_at'
);

-- Each order, with its customer.
INSERT INTO enriched_orders_sink
SELECT DISTINCT
  CAST(o.order_id AS STRING),
  CAST(c.name AS STRING),
  CAST(c.state AS STRING),
  CAST(o.order_value AS STRING),
  CONCAT(o.db_name, '.', o.table_name),
  CAST(o.operation_ts AS TIMESTAMP(3))
FROM (SELECT * FROM orders) o
INNER JOIN customers c ON o.customer_id = c.customer_id;
