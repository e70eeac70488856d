# The demo shop: Postgres, MinIO, and lakejoin between them. See docs/demo.md.
# The passwords are public, so every port is published on loopback only.
name: lakejoin

x-postgres-image: &postgres-image postgres:17.6-bookworm
x-database-url: &database-url postgres://postgres:postgres@postgres:5432/shop
x-minio-root: &minio-root
  MINIO_ROOT_USER: minioadmin
  MINIO_ROOT_PASSWORD: minioadmin
x-lake-user: &lake-user
  AWS_ACCESS_KEY_ID: lakejoin
  AWS_SECRET_ACCESS_KEY: lakejoin-secret
  S3_ENDPOINT: http://minio:9000

services:
  postgres:
    image: *postgres-image
    # The limit keeps a stopped lakejoin from filling the disk with WAL.
    command: [postgres, -c, wal_level=logical, -c, max_slot_wal_keep_size=10GB]
    environment:
      POSTGRES_DB: shop
      POSTGRES_PASSWORD: postgres
    volumes:
      - ./sql/schema.sql:/docker-entrypoint-initdb.d/1-schema.sql:ro
      - ./sql/seed.sql:/docker-entrypoint-initdb.d/2-seed.sql:ro
      - postgres:/var/lib/postgresql/data
    ports:
      - 127.0.0.1:${POSTGRES_PORT:-5432}:5432
    healthcheck:
      # Over TCP, which the image's set-up server does not listen on.
      test: [CMD, pg_isready, --dbname, *database-url]
      interval: 2s
      retries: 30

  minio:
    image: quay.io/minio/minio:RELEASE.2025-01-20T14-49-07Z
    command: [server, /data, --console-address, ':9001']
    environment:
      <<: *minio-root
      MINIO_UPDATE: 'off'
    volumes:
      - minio:/data
    ports:
      - 127.0.0.1:${MINIO_PORT:-9000}:9000
      - 127.0.0.1:${MINIO_CONSOLE_PORT:-9001}:9001
    healthcheck:
      test: [CMD, mc, ready, local]
      interval: 2s
      retries: 30

  minio-setup:
    image: quay.io/minio/mc:RELEASE.2025-08-13T08-35-41Z
    entrypoint: [/bin/sh, /demo/minio/setup.sh]
    environment:
      <<: [*minio-root, *lake-user]
    volumes:
      - ./minio:/demo/minio:ro
    depends_on:
      minio:
        condition: service_healthy

  lakejoin:
    build: .
    command: [run]
    working_dir: /demo/compose
    environment:
      <<: *lake-user
      AWS_REGION: us-east-1
      AWS_EC2_METADATA_DISABLED: 'true'
      DATABASE_URL: *database-url
      STATE_FOLDER: /var/lib/lakejoin
      HTTP_ADDRESS: 0.0.0.0:9464
    volumes:
      - ./compose:/demo/compose:ro
      - ./sql:/demo/sql:ro
      - state:/var/lib/lakejoin
    ports:
      - 127.0.0.1:${LAKEJOIN_PORT:-9464}:9464
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:9464/readyz').then((reply) => process.exit(reply.ok ? 0 : 1))"]
      interval: 5s
      start_period: 60s
    init: true
    cap_drop: [ALL]
    restart: unless-stopped
    # Time to finish the checkpoint. A kill loses nothing either, but the next start waits for the lease.
    stop_grace_period: 60s
    depends_on:
      postgres:
        condition: service_healthy
      minio-setup:
        condition: service_completed_successfully

  load:
    profiles: [load]
    image: *postgres-image
    entrypoint:
      - pgbench
      - --no-vacuum
      - --file=/demo/compose/load.pgbench
      - --rate=${LOAD_RATE:-50}
      - --time=${LOAD_SECONDS:-3600}
      - --progress=10
      - *database-url
    volumes:
      - ./compose:/demo/compose:ro
    user: postgres
    init: true
    depends_on:
      postgres:
        condition: service_healthy

volumes:
  postgres:
  minio:
  state:
