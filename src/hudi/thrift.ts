/** Reads Thrift's compact protocol, in which Parquet keeps its footer and page headers. It has no map or set. */

/** Fields by their id. */
export type ThriftStruct = Record<number, unknown>;

const Type = { true: 1, false: 2, byte: 3, i16: 4, i32: 5, i64: 6, double: 7, binary: 8, list: 9, struct: 12 } as const;
const LONG_LIST = 15;

export class ThriftReader {
  constructor(
    readonly bytes: Buffer,
    public offset = 0,
  ) {}

  struct(): ThriftStruct {
    const fields: ThriftStruct = {};
    let id = 0;
    for (let header = this.byte(); header !== 0; header = this.byte()) {
      const type = header & 0xf;
      id = header >> 4 ? id + (header >> 4) : this.#signed();
      fields[id] = type === Type.true || type === Type.false ? type === Type.true : this.#value(type);
    }
    return fields;
  }

  byte(): number {
    return this.bytes.readUInt8(this.offset++);
  }

  varint(): number {
    let value = 0;
    for (let weight = 1; ; weight *= 128) {
      const byte = this.byte();
      value += (byte & 0x7f) * weight;
      if (byte < 0x80) return value;
    }
  }

  #signed(): number {
    const zigzag = this.varint();
    return zigzag % 2 ? -(zigzag + 1) / 2 : zigzag / 2;
  }

  #take(length: number): Buffer {
    return this.bytes.subarray(this.offset, (this.offset += length));
  }

  #value(type: number): unknown {
    switch (type) {
      case Type.true:
      case Type.false:
      case Type.byte:
        return this.byte();
      case Type.i16:
      case Type.i32:
      case Type.i64:
        return this.#signed();
      case Type.double:
        return this.#take(8).readDoubleLE();
      case Type.binary:
        return this.#take(this.varint());
      case Type.list: {
        const header = this.byte();
        const length = header >> 4 === LONG_LIST ? this.varint() : header >> 4;
        return Array.from({ length }, () => this.#value(header & 0xf));
      }
      case Type.struct:
        return this.struct();
      default:
        throw new Error(`Parquet metadata holds the unexpected Thrift type ${type}`);
    }
  }
}
