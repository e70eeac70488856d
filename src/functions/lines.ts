import type { Readable } from 'node:stream';

const NEWLINE = 0x0a;

/** Unlike `readline`, this holds a bounded amount: a longer line is given cut short, as soon as it is too long. */
export function onLines(stream: Readable, maxBytes: number, take: (line: Buffer, isWhole: boolean) => void): void {
  let parts: Buffer[] = [];
  let bytes = 0;
  const add = (part: Buffer): void => {
    if (bytes > maxBytes) return;
    parts.push(part);
    bytes += part.length;
    if (bytes > maxBytes) take(Buffer.concat(parts.splice(0), maxBytes), false);
  };
  const finish = (): void => {
    if (bytes > 0 && bytes <= maxBytes) take(parts.length === 1 ? parts[0]! : Buffer.concat(parts), true);
    parts = [];
    bytes = 0;
  };
  stream.on('end', finish).on('data', (chunk: Buffer) => {
    let start = 0;
    for (let end; (end = chunk.indexOf(NEWLINE, start)) >= 0; start = end + 1) {
      add(chunk.subarray(start, end));
      finish();
    }
    if (start < chunk.length) add(chunk.subarray(start));
  });
}
