-- The job of lakejoin.yaml, for Flink 1.20.
SET 'pipeline.name' = 'wiki-enrichment';
SET 'execution.checkpointing.interval' = '10s';

CREATE TEMPORARY FUNCTION with_bodies AS 'org.example.wiki.WithBodies' LANGUAGE JAVA;

CREATE TABLE page_change (
  message_key BYTES,
  `$schema` STRING,
  meta ROW<id STRING, `domain` STRING, `stream` STRING, uri STRING, request_id STRING, dt STRING>,
  dt STRING,
  wiki_id STRING,
  change_kind STRING,
  page ROW<
    page_id BIGINT,
    title STRING,
    namespace ROW<id BIGINT, `name` STRING>,
    is_redirect BOOLEAN,
    categories ARRAY<STRING>,
    protections ARRAY<ROW<`action` STRING, `level` STRING>>
  >,
  performer ROW<
    user_id BIGINT,
    `name` STRING,
    is_bot BOOLEAN,
    edit_count BIGINT,
    `groups` ARRAY<STRING>,
    registered_dt STRING
  >,
  revision ROW<
    rev_id BIGINT,
    parent_id BIGINT,
    dt STRING,
    `comment` STRING,
    is_minor BOOLEAN,
    `size` BIGINT,
    tags ARRAY<STRING>,
    editor ROW<
      user_id BIGINT,
      `name` STRING,
      is_bot BOOLEAN,
      edit_count BIGINT,
      `groups` ARRAY<STRING>,
      registered_dt STRING
    >,
    scores ROW<damaging DOUBLE, good_faith DOUBLE>,
    content_slots MAP<STRING, ROW<
      content_model STRING,
      content_format STRING,
      content_sha1 STRING,
      content_size BIGINT,
      origin_rev_id BIGINT,
      content_body STRING
    >>
  >,
  prior_state ROW<
    page ROW<title STRING>,
    revision ROW<
      rev_id BIGINT,
      dt STRING,
      `comment` STRING,
      `size` BIGINT,
      editor ROW<
        user_id BIGINT,
        `name` STRING,
        is_bot BOOLEAN,
        edit_count BIGINT,
        `groups` ARRAY<STRING>,
        registered_dt STRING
      >
    >
  >,
  trace_id BIGINT
) WITH (
  'connector' = 'kafka',
  'topic' = 'wiki.page_change',
  'properties.bootstrap.servers' = '127.0.0.1:9092',
  'properties.group.id' = 'wiki-enrichment',
  'properties.isolation.level' = 'read_committed',
  'scan.startup.mode' = 'earliest-offset',
  'key.format' = 'raw',
  'key.fields' = 'message_key',
  'value.format' = 'json',
  'value.fields-include' = 'EXCEPT_KEY'
);

CREATE TABLE page_content_change WITH (
  'connector' = 'kafka',
  'topic' = 'wiki.page_content_change',
  'properties.bootstrap.servers' = '127.0.0.1:9092',
  'properties.transaction.timeout.ms' = '600000',
  'sink.delivery-guarantee' = 'exactly-once',
  'sink.transactional-id-prefix' = 'wiki-enrichment',
  'key.format' = 'raw',
  'key.fields' = 'message_key',
  'value.format' = 'json',
  'value.fields-include' = 'EXCEPT_KEY'
) LIKE page_change (EXCLUDING OPTIONS);

INSERT INTO page_content_change
SELECT
  message_key,
  `$schema`,
  meta,
  dt,
  wiki_id,
  change_kind,
  page,
  performer,
  ROW(
    revision.rev_id,
    revision.parent_id,
    revision.dt,
    revision.`comment`,
    revision.is_minor,
    revision.`size`,
    revision.tags,
    revision.editor,
    revision.scores,
    with_bodies(meta.`domain`, revision.rev_id, revision.content_slots)
  ) AS revision,
  prior_state,
  trace_id
FROM page_change
WHERE meta.`domain` <> 'canary';
