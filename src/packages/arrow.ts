import type * as Arrow from 'apache-arrow';
import { require } from './require.js';

export type * as Arrow from 'apache-arrow';
export const arrow = require('apache-arrow') as typeof Arrow;
