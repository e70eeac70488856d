import { LakejoinError } from '../../errors.js';
import { encodeCsv } from './csv.js';
import { encodeJson } from './json.js';
import { encodeParquet } from './parquet.js';
import type { Encoder } from './result.js';
import { encodeTable } from './table.js';

export type { Encoder };

export const FORMATS = ['table', 'json', 'csv', 'parquet', 'arrow'] as const;
export type Format = (typeof FORMATS)[number];

export async function loadEncoder(format: Format, toTerminal: boolean): Promise<Encoder> {
  if (toTerminal && (format === 'parquet' || format === 'arrow')) {
    const remedy = `Pipe the output to a program, or redirect it: > result.${format}`;
    throw new LakejoinError('config', `The ${format} format is binary, and the output is a terminal.`, remedy);
  }
  // Loading apache-arrow takes longer than a small query does.
  if (format === 'arrow') return (await import('./arrow.js')).encodeArrow;
  return { table: encodeTable, json: encodeJson, csv: encodeCsv, parquet: encodeParquet }[format];
}
