import {
  AbortMultipartUploadCommand,
  type CompletedPart,
  CompleteMultipartUploadCommand,
  CreateMultipartUploadCommand,
  UploadPartCommand,
} from '../packages/s3.js';
import type { S3Requests } from './s3-requests.js';

/** Files up to this size go in one request. */
export const PART_BYTES = 8 * 2 ** 20;
const MOST_PARTS = 10_000;

export interface Upload {
  readonly object: { readonly Bucket: string; readonly Key: string };
  /** For messages. */
  readonly action: string;
  readonly size: number;
  read(position: number, length: number): Promise<Buffer>;
}

/** Holds one part in memory at a time: callers gain their speed by uploading several files at once. */
export async function uploadInParts(requests: S3Requests, upload: Upload): Promise<void> {
  const { action, size } = upload;
  const { UploadId } = await requests.run(action, 'normalMs', ({ client, options }) =>
    client.send(new CreateMultipartUploadCommand(upload.object), options),
  );
  const target = { ...upload.object, UploadId };
  try {
    const partBytes = Math.max(PART_BYTES, Math.ceil(size / MOST_PARTS));
    const Parts: CompletedPart[] = [];
    for (let position = 0; position < size; position += partBytes) {
      const Body = await upload.read(position, Math.min(partBytes, size - position));
      const PartNumber = Parts.length + 1;
      const { ETag } = await requests.run(action, 'normalMs', ({ client, options, allow }) => {
        allow(Body.length);
        return client.send(new UploadPartCommand({ ...target, PartNumber, Body }), options);
      });
      Parts.push({ PartNumber, ETag });
    }
    await requests.run(action, 'normalMs', ({ client, options, allow }) => {
      allow(size);
      return client.send(new CompleteMultipartUploadCommand({ ...target, MultipartUpload: { Parts } }), options);
    });
  } catch (error) {
    // Abandoned parts are billed.
    await requests
      .run(action, 'urgentMs', ({ client, options }) => client.send(new AbortMultipartUploadCommand(target), options))
      .catch(() => undefined);
    throw error;
  }
}
