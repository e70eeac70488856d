import type * as Api from '@duckdb/node-api';
import type Bindings from '@duckdb/node-bindings';
import { require } from './require.js';

export type * from '@duckdb/node-api';
export const { ANY, BIGINT, DuckDBInstance, DuckDBLogicalType, DuckDBScalarFunction, DuckDBTypeId, INTEGER, VARCHAR } =
  require('@duckdb/node-api') as typeof Api;
export type DuckDBInstance = Api.DuckDBInstance;
export type DuckDBTypeId = Api.DuckDBTypeId;

export const bindings = require('@duckdb/node-bindings') as typeof Bindings;
