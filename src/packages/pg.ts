import type Pg from 'pg';
import { require } from './require.js';

// Node has this from version 21. Without it, pg finds out where it runs by loading all of `fetch`.
(globalThis as { navigator?: object }).navigator ??= { userAgent: `Node.js/${parseInt(process.versions.node)}` };

export const { Client } = require('pg') as typeof Pg;
export type Client = Pg.Client;
