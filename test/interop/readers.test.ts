/** One file, so that each scenario runs once, and one JVM at a time serves all the tests of its Hudi version. */
import { beforeAll, describe } from 'vitest';
import { readWithHudiRs } from '../support/hudi-rs.js';
import { Spark } from '../support/spark.js';
import { columnTypeTests } from './column-types.js';
import { ddlTests } from './ddl.js';
import { evolutionTests } from './evolution.js';
import { jobTableTests } from './job-tables.js';
import type { Reader } from './reader.js';
import { baseFileTests, demoTests, largeTableTests, minioTests, shopStageTests } from './shop.js';
import { shortPageTests } from './short-pages.js';
import { sparkWrittenTests } from './spark-written.js';
import { tableShapeTests } from './table-shapes.js';
import { takeoverTests } from './takeover.js';

describe('lakejoin', shopStageTests);

describe('parquetjs-lite', baseFileTests);

describe('hudi-rs', () => {
  readerTests({ engine: 'hudi-rs', read: readWithHudiRs });
  minioTests();
});

// Hudi 1.x can go wrong in one way west of UTC and in another east of it.
describeSpark('1.2', 'America/Los_Angeles', (reader, spark) => {
  readerTests(reader);
  shortPageTests(spark);
  sparkWrittenTests(spark);
  takeoverTests(spark);
  ddlTests(reader, spark);
});

describeSpark('1.2', 'Asia/Tokyo', demoTests);

describeSpark('0.15', 'America/Los_Angeles', (reader, spark) => {
  readerTests(reader);
  sparkWrittenTests(spark);
  takeoverTests(spark);
  ddlTests(reader, spark);
});

function readerTests(reader: Reader): void {
  demoTests(reader);
  largeTableTests(reader);
  tableShapeTests(reader);
  columnTypeTests(reader);
  evolutionTests(reader);
  jobTableTests(reader);
}

function describeSpark(hudi: '0.15' | '1.2', timeZone: string, tests: (reader: Reader, spark: () => Spark) => void) {
  describe(`Spark with Hudi ${hudi} in ${timeZone}`, () => {
    let spark: Spark;
    beforeAll(async () => {
      spark = await Spark.start(`${hudi}.0`, timeZone);
      return () => spark.close();
    });
    tests({ engine: `Hudi ${hudi}`, read: (url, options) => spark.read(url, options) }, () => spark);
  });
}
