import { createHmac } from 'node:crypto';
import { paginateListObjectsV2, type S3Client } from '@aws-sdk/client-s3';
import { type MinioAccess, s3Client } from '../scripts/private-minio.js';

export const BUCKET = 'lake';

export interface Traffic {
  readonly requests: number;
  readonly objectReads: number;
  readonly bytesRead: number;
  readonly bytesWritten: number;
}

/** The benchmark's own view of the lake. */
export class Bucket {
  readonly #client: S3Client;

  constructor(readonly access: MinioAccess) {
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
    this.#client = s3Client(access);
  }

  /** Adds what MinIO counted during some work to that work's figures. */
  async meter<Figures>(work: () => Promise<Figures>): Promise<Figures & Traffic> {
    const before = await this.#traffic();
    const figures = await work();
    const after = await this.#traffic();
    return {
      ...figures,
      requests: after.requests - before.requests,
      objectReads: after.objectReads - before.objectReads,
      bytesRead: after.bytesRead - before.bytesRead,
      bytesWritten: after.bytesWritten - before.bytesWritten,
    };
  }

  async list(folder: string): Promise<{ key: string; modified: number }[]> {
    const objects = [];
    for await (const page of paginateListObjectsV2(
      { client: this.#client },
      { Bucket: BUCKET, Prefix: `${folder}/` },
    )) {
      objects.push(...(page.Contents ?? []).map((it) => ({ key: it.Key!, modified: it.LastModified!.getTime() })));
    }
    return objects;
  }

  /** When each completed instant of a table appeared, in Unix milliseconds. */
  async commitTimes(table: string): Promise<Map<string, number>> {
    const times = new Map<string, number>();
    for (const { key, modified } of await this.list(`${table}/.hoodie`)) {
      const instant = /\.hoodie\/(\d+)\.(delta|replace)?commit$/.exec(key)?.[1];
      if (instant) times.set(instant, modified);
    }
    return times;
  }

  /** Hadoop's settings for reaching this bucket, and nothing else, through `s3a://`. */
  get s3aSettings(): Record<string, string> {
    return {
      'fs.s3a.endpoint': this.access.endpoint,
      'fs.s3a.endpoint.region': this.access.env.AWS_REGION,
      'fs.s3a.path.style.access': 'true',
      'fs.s3a.aws.credentials.provider': 'org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider',
      'fs.s3a.access.key': this.access.env.AWS_ACCESS_KEY_ID,
      'fs.s3a.secret.key': this.access.env.AWS_SECRET_ACCESS_KEY,
      'fs.s3a.fast.upload.buffer': 'array',
    };
  }

  close(): void {
    this.#client.destroy();
  }

  async #traffic(): Promise<Traffic> {
    const headers = { authorization: `Bearer ${this.#metricsToken()}` };
    const response = await fetch(`${this.access.endpoint}/minio/metrics/v3/api/requests`, { headers });
    if (!response.ok) throw new Error(`MinIO answered ${response.status} for its metrics. Use a release of 2025.`);
    const lines = (await response.text()).split('\n');
    const sum = (metric: string): number =>
      lines.reduce((total, line) => total + (line.startsWith(metric) ? Number(line.split(' ').at(-1)) : 0), 0);
    return {
      requests: sum('minio_api_requests_total{'),
      objectReads: sum('minio_api_requests_total{name="GetObject"'),
      bytesRead: sum('minio_api_requests_traffic_sent_bytes'),
      bytesWritten: sum('minio_api_requests_traffic_received_bytes'),
    };
  }

  /** What `mc admin prometheus generate` prints. */
  #metricsToken(): string {
    const { AWS_ACCESS_KEY_ID: user, AWS_SECRET_ACCESS_KEY: password } = this.access.env;
    const claims = { sub: user, iss: 'prometheus', exp: Math.floor(Date.now() / 1000) + 60 };
    const parts = [{ alg: 'HS512', typ: 'JWT' }, claims].map((it) => Buffer.from(JSON.stringify(it)));
    const body = parts.map((part) => part.toString('base64url')).join('.');
    return `${body}.${createHmac('sha512', password).update(body).digest('base64url')}`;
  }
}
