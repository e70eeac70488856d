import type { Database } from '../../duckdb/database.js';
import { arrow } from '../../packages/arrow.js';
import { arrowData, arrowType, transferTypeSql } from './arrow-columns.js';
import { columnSql, distinctNames, type Result, selectSql, streamChunks } from './result.js';
import { cellsOf } from './vectors.js';

const { AsyncByteQueue, Field, makeData, RecordBatch, RecordBatchStreamWriter, Schema, Struct } = arrow;

/** An Arrow IPC stream, with a record batch for each of DuckDB's chunks. */
export async function* encodeArrow(db: Database, result: Result): AsyncGenerator<Uint8Array> {
  const { columns } = result;
  const fields = distinctNames(columns).map((name, index) => new Field(name, arrowType(columns[index]!.type), true));
  const schema = new Schema(fields);
  const sink = new Sink();
  const writer = new RecordBatchStreamWriter().reset(sink, schema);
  const values = columns.map(({ type }, index) => `cast(${columnSql(index)} as ${transferTypeSql(type)})`);
  for await (const chunk of streamChunks(db, selectSql(result, values))) {
    const children = fields.map(({ type }, index) => arrowData(type, cellsOf(chunk, index)));
    writer.write(new RecordBatch(schema, makeData({ type: new Struct(fields), length: chunk.rowCount, children })));
    yield sink.take();
  }
  writer.finish();
  yield sink.take();
}

/** The writer's own queue has no bound. This one is emptied after each batch. */
class Sink extends AsyncByteQueue {
  readonly #pieces: Uint8Array[] = [];

  override write(piece: Uint8Array): void {
    this.#pieces.push(piece);
  }

  take(): Buffer {
    return Buffer.concat(this.#pieces.splice(0));
  }
}
