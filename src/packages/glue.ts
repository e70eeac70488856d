import type * as Sdk from '@aws-sdk/client-glue';
import { require } from './require.js';

export type * from '@aws-sdk/client-glue';
export const { Glue } = require('@aws-sdk/client-glue') as typeof Sdk;
export type Glue = Sdk.Glue;
