import type { Vector } from '@duckdb/node-bindings';
import PQueue from 'p-queue';
import type { Database } from '../duckdb/database.js';
import type { Message } from '../kafka/message.js';
import {
  ANY,
  BIGINT,
  bindings,
  type DuckDBDataChunk,
  DuckDBScalarFunction,
  type DuckDBType,
  INTEGER,
  VARCHAR,
} from '../packages/duckdb.js';
import { cellsOf, readFixed } from '../query/formats/vectors.js';

/** Gives the messages as one JSON array. That is quicker than a file, a parameter or an appender, at any size. */
export const FEED = '_lj_feed';
/** Takes a site, a message's index, the arguments as JSON, and a null of each argument's type. Gives JSON. */
export const LOOK_UP = '_lj_look_up';
/** The same, but DuckDB may move it. It serves where DuckDB refuses volatile functions, as behind an alias. */
export const MOVABLE_LOOK_UP = '_lj_look_up_movable';
/** They take a message's index. */
export const PARTITION_OF = '_lj_partition_of';
export const OFFSET_OF = '_lj_offset_of';

/** What the running statement reads. */
export interface Supply {
  readonly messages: readonly Message[];
  readonly feed: Buffer;
  lookUp(calls: DuckDBDataChunk): Buffer[];
}

type Answer = (supply: Supply, input: DuckDBDataChunk, output: Vector) => void;

const bridges = new WeakMap<Database, Bridge>();

/** The SQL functions through which a database reads from this process, and the queue for its one connection. */
export class Bridge {
  readonly #queue = new PQueue({ concurrency: 1 });
  #supply: Supply | undefined;
  /** DuckDB would report it as a fault of some message. */
  #defect: unknown;
  #names = 0;

  static of(db: Database): Bridge {
    if (!bridges.has(db)) bridges.set(db, new Bridge(db));
    return bridges.get(db)!;
  }

  private constructor(db: Database) {
    const register = (name: string, parameterTypes: DuckDBType[], returnType: DuckDBType, answer: Answer): void =>
      db.connection.registerScalarFunction(
        DuckDBScalarFunction.create({
          name,
          parameterTypes,
          returnType,
          ...(parameterTypes.length > 1 && { varArgsType: ANY }),
          specialHandling: true,
          volatile: name !== MOVABLE_LOOK_UP,
          mainFunction: (_, input, output) => {
            try {
              answer(this.#supply!, input, (output as unknown as { vector: Vector }).vector);
            } catch (error) {
              this.#defect = error;
              throw error;
            }
          },
        }),
      );
    register(FEED, [], VARCHAR, ({ feed }, _, output) => writeStrings(output, [feed]));
    for (const name of [LOOK_UP, MOVABLE_LOOK_UP]) {
      register(name, [INTEGER, INTEGER, VARCHAR], VARCHAR, (supply, input, output) =>
        writeStrings(output, supply.lookUp(input)),
      );
    }
    register(PARTITION_OF, [INTEGER], INTEGER, ({ messages }, input, output) =>
      writeNumbers(
        output,
        integersOf(input, 0).map((index) => messages[index]!.partition),
      ),
    );
    register(OFFSET_OF, [INTEGER], BIGINT, ({ messages }, input, output) =>
      writeNumbers(
        output,
        BigInt64Array.from(integersOf(input, 0), (index) => messages[index]!.offset),
      ),
    );
  }

  /** For a table or a prepared statement. */
  newName(): string {
    return `_lj_events_${this.#names++}`;
  }

  /** Runs statements once those before them have ended. */
  inTurn<Result>(work: () => Promise<Result>, supply?: Supply): Promise<Result> {
    return this.#queue.add(async () => {
      this.#supply = supply;
      try {
        return await work();
      } catch (error) {
        throw this.#defect ?? error;
      } finally {
        this.#supply = this.#defect = undefined;
      }
    });
  }
}

/** A column of INTEGER without nulls. It points into the chunk. */
export function integersOf(chunk: DuckDBDataChunk, column: number): Int32Array {
  return new Int32Array(readFixed(cellsOf(chunk, column), 4).buffer, 0, chunk.rowCount);
}

function writeStrings(vector: Vector, values: readonly Buffer[]): void {
  values.forEach((value, row) => bindings.vector_assign_string_element_len(vector, row, value));
}

function writeNumbers(vector: Vector, values: Int32Array<ArrayBuffer> | BigInt64Array<ArrayBuffer>): void {
  bindings.copy_data_to_vector(vector, 0, values.buffer, 0, values.byteLength);
}
