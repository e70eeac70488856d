import { Driver, type ReadOptions, type Row } from './engines/driver.js';
import { pythonPackage } from './engines/install.js';
import type { MinioAccess } from '../../scripts/private-minio.js';

export interface HudiRsOptions extends ReadOptions {
  /** For an `s3://` URL. */
  readonly minio?: MinioAccess;
}

let driver: Promise<Driver> | undefined;

/** The rows of the table in a folder or at an `s3://` URL, in no order. One Python process serves a whole test file. */
export async function readWithHudiRs(url: string, { minio, ...options }: HudiRsOptions = {}): Promise<Row[]> {
  if (url.startsWith('s3://') && !minio) throw new Error(`Pass \`minio\` to read ${url}.`);
  driver ??= pythonPackage('hudi', '0.5.0').then((packages) => new Driver('hudi_rs.py', packages));
  const storage = minio && {
    aws_endpoint: minio.endpoint,
    aws_allow_http: 'true',
    aws_access_key_id: minio.env.AWS_ACCESS_KEY_ID,
    aws_secret_access_key: minio.env.AWS_SECRET_ACCESS_KEY,
    aws_region: minio.env.AWS_REGION,
  };
  return (await driver).call('read', { url, storage: storage ?? {}, ...options });
}
