import type { Database } from '../../duckdb/database.js';
import { type Arrow, arrow } from '../../packages/arrow.js';
import { arrowData, arrowType, transferTypeSql } from './arrow-columns.js';
import { columnSql, distinctNames, type Result, selectSql, streamChunks } from './result.js';
import { cellsOf } from './vectors.js';

const { AsyncByteQueue, Field, makeData, RecordBatch, RecordBatchStreamWriter, Schema, Struct } = arrow;

/** A batch for each of DuckDB's chunks, which the caller may keep. Without rows, one empty batch gives the schema. */
export async function* arrowBatches(db: Database, result: Result): AsyncGenerator<Arrow.RecordBatch> {
  const { columns } = result;
  const fields = distinctNames(columns).map((name, index) => new Field(name, arrowType(columns[index]!.type), true));
  const schema = new Schema(fields);
  const values = columns.map(({ type }, index) => `cast(${columnSql(index)} as ${transferTypeSql(type)})`);
  let isEmpty = true;
  for await (const chunk of streamChunks(db, selectSql(result, values))) {
    const children = fields.map(({ type }, index) => arrowData(type, cellsOf(chunk, index)));
    isEmpty = false;
    yield new RecordBatch(schema, makeData({ type: new Struct(fields), length: chunk.rowCount, children }));
  }
  if (isEmpty) yield new RecordBatch(schema, undefined);
}

/** An Arrow IPC stream. */
export async function* encodeArrow(db: Database, result: Result): AsyncGenerator<Uint8Array> {
  const sink = new Sink();
  let writer: Arrow.RecordBatchWriter | undefined;
  for await (const batch of arrowBatches(db, result)) {
    writer ??= new RecordBatchStreamWriter().reset(sink, batch.schema);
    if (batch.numRows > 0) writer.write(batch);
    yield sink.take();
  }
  writer!.finish();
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
