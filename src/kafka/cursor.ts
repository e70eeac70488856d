/** Reads the protocol's types from one buffer, without copying. Reading past its end throws a RangeError. */
export class Cursor {
  constructor(
    private readonly data: Buffer,
    private at = 0,
  ) {}

  get isAtEnd(): boolean {
    return this.at === this.data.length;
  }

  int16(): number {
    return this.data.readInt16BE(this.skip(2));
  }

  int32(): number {
    return this.data.readInt32BE(this.skip(4));
  }

  int64(): bigint {
    return this.data.readBigInt64BE(this.skip(8));
  }

  unsignedVarint(): number {
    for (let value = 0, shift = 0; shift < 35; shift += 7) {
      const byte = this.data[this.skip(1)]!;
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value >>> 0;
    }
    throw new RangeError('a varint is too long');
  }

  varint(): number {
    const zigzag = this.unsignedVarint();
    return (zigzag >>> 1) ^ -(zigzag & 1);
  }

  varlong(): bigint {
    for (let zigzag = 0n, shift = 0n; shift < 70n; shift += 7n) {
      const byte = this.data[this.skip(1)]!;
      zigzag |= BigInt(byte & 0x7f) << shift;
      if (byte < 0x80) return (zigzag >> 1n) ^ -(zigzag & 1n);
    }
    throw new RangeError('a varlong is too long');
  }

  /** A negative length stands for null. */
  bytes(length: number): Buffer | null {
    return length < 0 ? null : this.data.subarray(this.skip(length), this.at);
  }

  list<Item>(count: number, read: () => Item): Item[] {
    const items: Item[] = [];
    while (items.length < count) items.push(read());
    return items;
  }

  /** The tagged fields that end a structure, by tag. */
  tags(): Map<number, Buffer | null> {
    return new Map(this.list(this.unsignedVarint(), () => [this.unsignedVarint(), this.bytes(this.unsignedVarint())]));
  }

  /** Gives the position before. */
  skip(length: number): number {
    if (this.at + length > this.data.length) throw new RangeError('the data ends too soon');
    return (this.at += length) - length;
  }
}
