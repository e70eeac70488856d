import { randomUUID } from 'node:crypto';
import { inject, onTestFinished } from 'vitest';
import { makeBucket, type MinioAccess, PrivateMinio } from '../../scripts/private-minio.js';

export interface TestBucket extends MinioAccess {
  readonly bucket: string;
}

/** An empty bucket, by default on the shared MinIO. It lasts as long as its server. */
export async function createBucket(server?: PrivateMinio): Promise<TestBucket> {
  const access = server?.access ?? inject('minio');
  const bucket = `test-${randomUUID()}`;
  await makeBucket(access, bucket);
  return { bucket, ...access };
}

/** A MinIO for this test alone, which it may stop and start. By default it has the shared one's credentials. */
export async function startMinio(
  user = inject('minio').env.AWS_ACCESS_KEY_ID,
  password = inject('minio').env.AWS_SECRET_ACCESS_KEY,
): Promise<PrivateMinio> {
  const server = await PrivateMinio.create(user, password);
  onTestFinished(() => server.destroy());
  return server;
}
