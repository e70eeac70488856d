# yaml-language-server: $schema=../../lakejoin.schema.json
name: revenue

source:
  postgres: ${DATABASE_URL}

storage:
  url: ./lake

tables:
  enriched_orders:
    file: sql/enriched_orders.sql
    key: [order_id]
    partition_by: [customer_state]

jobs:
  daily_revenue:
    doc: Orders and revenue of each day, by the customer's state.
    schedule: '@daily'
    start: 2026-05-28
    sla: 1h
    wait_for: [enriched_orders]
    params: { destination_table: daily_revenue }
    file: sql/daily_revenue.sql
    into: $destination_table
    partition_by: [year, month, day]
