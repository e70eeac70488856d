import { decompress as decompressZstd } from 'fzstd';
import { compressionsAlgorithms } from '../packages/kafka.js';

const { gzip, snappy, lz4, zstd } = compressionsAlgorithms;

/** Java's clients wrap snappy blocks in a framing of their own: this mark, two versions, and a length before each. */
const JAVA_SNAPPY = Buffer.from('\x82SNAPPY\0', 'latin1');
const JAVA_SNAPPY_HEADER_BYTES = 16;

/** By the codec's number in a batch's attributes. */
const CODECS: readonly ((data: Buffer) => Uint8Array)[] = [
  (data) => data,
  (data) => gzip.decompressSync(data),
  decompressSnappy,
  (data) => lz4.decompressSync(data),
  // Node.js has zstd from version 22.15.
  (data) => (zstd.available ? zstd.decompressSync(data) : decompressZstd(data)),
];

export function decompress(codec: number, data: Buffer): Buffer {
  const plain = CODECS[codec]?.(data);
  if (!plain) throw new Error(`compression type ${codec} is unknown`);
  return Buffer.from(plain.buffer, plain.byteOffset, plain.length);
}

function decompressSnappy(data: Buffer): Buffer {
  if (!data.subarray(0, JAVA_SNAPPY.length).equals(JAVA_SNAPPY)) return snappy.decompressSync(data);
  const blocks: Buffer[] = [];
  for (let at = JAVA_SNAPPY_HEADER_BYTES; at < data.length;) {
    const end = at + 4 + data.readUInt32BE(at);
    blocks.push(snappy.decompressSync(data.subarray(at + 4, end)));
    at = end;
  }
  return Buffer.concat(blocks);
}
