# The pipeline of docker-compose.yml, which sets these variables.
name: shop
source:
  postgres: ${DATABASE_URL}
storage:
  url: s3://lake/silver
  endpoint: ${S3_ENDPOINT}
state: ${STATE_FOLDER}
checkpoint: 1s
http: ${HTTP_ADDRESS}
tables:
  enriched_orders:
    file: ../sql/enriched_orders.sql
    key: [order_id]
    partition_by: [customer_state]
