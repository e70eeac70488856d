import type { TestProject } from 'vitest/node';
import { type MinioAccess, PrivateMinio } from '../../scripts/private-minio.js';
import { PrivatePostgres } from '../../src/demo/private-postgres.js';

declare module 'vitest' {
  interface ProvidedContext {
    postgresUrl: string;
    minio: MinioAccess;
  }
}

/** Starts the Postgres and the MinIO that one run's tests share. */
export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  const postgres = await PrivatePostgres.create({ settings: { fsync: 'off', max_connections: 200 } });
  const minio = await PrivateMinio.create().catch(async (error) => {
    await postgres.destroy();
    throw error;
  });
  project.provide('postgresUrl', postgres.url());
  project.provide('minio', minio.access);
  return async () => {
    await Promise.all([postgres.destroy(), minio.destroy()]);
  };
}
