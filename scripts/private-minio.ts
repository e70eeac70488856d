import { randomBytes } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CreateBucketCommand, S3Client } from '@aws-sdk/client-s3';
import { Child } from '../src/demo/child.js';
import { freePort } from '../src/demo/free-port.js';
import { tool } from './tools.js';

/** What an S3 client needs to reach a MinIO, and nothing but that MinIO. */
export interface MinioAccess {
  readonly endpoint: string;
  readonly env: {
    readonly AWS_ACCESS_KEY_ID: string;
    readonly AWS_SECRET_ACCESS_KEY: string;
    readonly AWS_REGION: string;
    readonly AWS_EC2_METADATA_DISABLED: 'true';
  };
}

/** A throwaway MinIO in a temporary folder, on free loopback ports. */
export class PrivateMinio {
  #server: Child | undefined;

  private constructor(
    readonly folder: string,
    readonly access: MinioAccess,
  ) {}

  /** Makes the server and starts it. */
  static async create(user = 'minio-root', password = randomBytes(12).toString('hex')): Promise<PrivateMinio> {
    const minio = new PrivateMinio(await mkdtemp(join(tmpdir(), 'lakejoin-minio-')), {
      endpoint: `http://127.0.0.1:${await freePort()}`,
      env: {
        AWS_ACCESS_KEY_ID: user,
        AWS_SECRET_ACCESS_KEY: password,
        AWS_REGION: 'us-east-1',
        AWS_EC2_METADATA_DISABLED: 'true',
      },
    });
    try {
      await minio.start();
      return minio;
    } catch (error) {
      await minio.destroy();
      throw error;
    }
  }

  /** Starts a stopped server again, on the same port. */
  async start(): Promise<void> {
    const { endpoint, env } = this.access;
    this.#server = new Child(
      await tool('minio'),
      [
        'server',
        `--address=${new URL(endpoint).host}`,
        `--console-address=127.0.0.1:${await freePort()}`,
        `--certs-dir=${join(this.folder, 'certs')}`,
        join(this.folder, 'data'),
      ],
      {
        env: {
          HOME: this.folder,
          MINIO_ROOT_USER: env.AWS_ACCESS_KEY_ID,
          MINIO_ROOT_PASSWORD: env.AWS_SECRET_ACCESS_KEY,
          MINIO_BROWSER: 'off',
          MINIO_UPDATE: 'off',
        },
      },
    );
    await this.#server.waitFor('MinIO was ready', () =>
      fetch(`${endpoint}/minio/health/cluster`).then(
        (response) => response.ok,
        () => false,
      ),
    );
  }

  async stop(): Promise<void> {
    await this.#server?.stop('SIGKILL');
  }

  async destroy(): Promise<void> {
    await this.stop();
    await rm(this.folder, { recursive: true, force: true });
  }
}

export function s3Client({ endpoint, env }: MinioAccess): S3Client {
  return new S3Client({
    endpoint,
    region: env.AWS_REGION,
    forcePathStyle: true,
    credentials: { accessKeyId: env.AWS_ACCESS_KEY_ID, secretAccessKey: env.AWS_SECRET_ACCESS_KEY },
  });
}

export async function makeBucket(access: MinioAccess, bucket: string): Promise<void> {
  const client = s3Client(access);
  await client.send(new CreateBucketCommand({ Bucket: bucket })).finally(() => client.destroy());
}
