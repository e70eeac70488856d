import { codeOf, LakejoinError, messageOf } from '../errors.js';

/** How a reader that has seen enough, such as `head`, shows itself. */
const READER_GONE = ['EPIPE', 'ECONNRESET', 'ERR_STREAM_DESTROYED'];

/** Makes the next piece while one is written, and never gets further ahead of the reader than that. */
export async function writeAll(pieces: AsyncIterable<Uint8Array>, out: NodeJS.WritableStream): Promise<void> {
  // The write's callback has the error too. A stream emits it later, so after a failure the listener stays.
  const ignore = (): void => undefined;
  out.on('error', ignore);
  let writing: Promise<Error | null | undefined> | undefined;
  try {
    for await (const piece of pieces) {
      if (await writing) break;
      writing = new Promise((resolve) => out.write(piece, resolve));
    }
  } finally {
    if (!(await writing)) out.off('error', ignore);
  }
  const cause = await writing;
  if (!cause || READER_GONE.includes(codeOf(cause) ?? '')) return;
  const remedy = 'Check the file or the program that takes the output.';
  throw new LakejoinError('unavailable', `Cannot write the result: ${messageOf(cause)}`, remedy, { cause });
}
