# yaml-language-server: $schema=../../lakejoin.schema.json
name: wiki

kafka:
  brokers: ['${KAFKA_BROKERS:-127.0.0.1:9092}']

topics:
  page_change: { topic: wiki.page_change, start: earliest, schema: page_change.json }
  page_content_change: { topic: wiki.page_content_change }

functions:
  with_bodies:
    module: ./enrich.mjs
    # command: [python3, enrich.py]
    returns: page_change.revision.content_slots
    concurrency: 16
    timeout: 10s

streams:
  page_content_change:
    dead_letter: wiki.page_content_change.dead
    query: |
      select * replace (
        struct_update(
          revision,
          content_slots := with_bodies(meta.domain, revision.rev_id, revision.content_slots)
        ) as revision
      )
      from page_change
      where meta.domain <> 'canary'
