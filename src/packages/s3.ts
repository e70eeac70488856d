import type * as Sdk from '@aws-sdk/client-s3';
import { require } from './require.js';

export type * from '@aws-sdk/client-s3';
export const {
  AbortMultipartUploadCommand,
  CompleteMultipartUploadCommand,
  CopyObjectCommand,
  CreateMultipartUploadCommand,
  DeleteObjectCommand,
  DeleteObjectsCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  S3Client,
  UploadPartCommand,
} = require('@aws-sdk/client-s3') as typeof Sdk;
export type S3Client = Sdk.S3Client;
