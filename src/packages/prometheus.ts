import type * as Client from 'prom-client';
import { require } from './require.js';

export const { Counter, Gauge, Registry } = require('prom-client') as typeof Client;
export type Registry = Client.Registry;
