# One broker without a password, so its port is published on loopback only.
name: lakejoin-wiki

services:
  kafka:
    image: apache/kafka:4.1.0
    ports:
      - 127.0.0.1:9092:9092
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, 'localhost:9092', --list]
      interval: 3s
      retries: 30

  topics:
    image: apache/kafka:4.1.0
    # The broker gives its address as localhost.
    network_mode: service:kafka
    entrypoint:
      - /bin/sh
      - -ec
      - |
        for topic in wiki.page_change wiki.page_content_change wiki.page_content_change.dead; do
          /opt/kafka/bin/kafka-topics.sh --bootstrap-server localhost:9092 \
            --create --if-not-exists --partitions 4 --topic "$$topic"
        done
    command: []
    depends_on:
      kafka:
        condition: service_healthy
