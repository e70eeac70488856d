SET 'pipeline.name' = 'Click Stream';
SET 'parallelism.default' = '4';
CREATE TEMPORARY FUNCTION IF NOT EXISTS locate_ip AS 'org.example.Locate' LANGUAGE JAVA;

CREATE TABLE clicks (
  id BIGINT NOT NULL,
  `user` ROW<name STRING NOT NULL 'Its login.', seen TIMESTAMP(3)>,
  metadata MAP<STRING, ROW<n INT>>,
  items ARRAY<ROW<sku STRING, price DECIMAL(10, 2)>>,
  token BYTES,
  größe INT,
  clicked TIMESTAMP_LTZ(3),
  `offset` BIGINT METADATA VIRTUAL,
  half AS größe / 2,
  arrived AS PROCTIME(),
  WATERMARK FOR clicked AS clicked - INTERVAL '5' SECOND
) COMMENT 'Clicks.' WITH (
  'connector' = 'kafka',
  'topic' = 'clicks',
  'properties.bootstrap.servers' = '127.0.0.1:9092',
  'scan.startup.mode' = 'earliest-offset',
  'format' = 'json'
);

CREATE TABLE sales (
  click BIGINT,
  buyer ROW<login STRING, `at` TIMESTAMP(3)>,
  counts MAP<STRING, ROW<total BIGINT>>,
  line ROW<code STRING, amounts ROW<cents INT, label STRING>>,
  token BYTES,
  clicked TIMESTAMP_LTZ(3),
  country STRING,
  note STRING
) WITH (
  'connector' = 'kafka',
  'topic' = 'sales',
  'properties.bootstrap.servers' = '127.0.0.1:9092',
  'format' = 'json'
);

CREATE TABLE latest (login STRING, half INT, place BIGINT, ts TIMESTAMP(3), PRIMARY KEY (login) NOT ENFORCED)
WITH ('connector' = 'hudi', 'path' = 'lake/latest');

/* One row for each item. */
CREATE TEMPORARY VIEW lines AS
SELECT c.*, i.sku, i.price, locate_ip(c.`user`.name) AS country
FROM clicks AS c CROSS JOIN UNNEST(c.items) AS i (sku, price);

EXECUTE STATEMENT SET BEGIN
  INSERT INTO sales (clicked, click, buyer, counts, line, token, country)
  SELECT clicked, id + 1, `user`, metadata, ROW(sku, (CAST(price * 100 AS INT), '${HOME}\' || sku)), token, country
  FROM lines
  WHERE price > 0 AND (sku LIKE 'a%' OR sku IN ('b', 'c'));

  INSERT INTO latest
  WITH known AS (SELECT * FROM clicks WHERE `user`.name IS NOT NULL)
  SELECT DISTINCT `user`.name, half, `offset`, `user`.seen FROM known;
END;
