const SLAB_BYTES = 64 * 1024;
/** Below this, a loop is quicker than a native call. */
const FEW_BYTES = 48;

/** Puts buffers together from pieces, many in one allocation. */
export class ByteWriter {
  #slab = Buffer.alloc(0);
  #start = 0;
  #end = 0;

  bytes(source: Buffer, start = 0, end = source.length): void {
    const slab = this.#reserve(end - start);
    let at = this.#end;
    if (end - start > FEW_BYTES) slab.set(new Uint8Array(source.buffer, source.byteOffset + start, end - start), at);
    else for (let index = start; index < end; index++) slab[at++] = source[index]!;
    this.#end += end - start;
  }

  ascii(text: string): void {
    const slab = this.#reserve(text.length);
    for (let index = 0; index < text.length; index++) slab[this.#end++] = text.charCodeAt(index);
  }

  /** What was written since the last time. */
  take(): Buffer {
    return this.#slab.subarray(this.#start, (this.#start = this.#end));
  }

  #reserve(bytes: number): Buffer {
    if (this.#end + bytes <= this.#slab.length) return this.#slab;
    const written = this.#end - this.#start;
    const slab = Buffer.allocUnsafeSlow(Math.max(SLAB_BYTES, 2 * written + bytes + FEW_BYTES));
    this.#slab.copy(slab, 0, this.#start, this.#end);
    [this.#slab, this.#start, this.#end] = [slab, 0, written];
    return slab;
  }
}
