import type Pg from 'pg';
import { require } from './require.js';

// Node has this from version 21. Without it, pg finds out where it runs by loading all of `fetch`.
const globals = globalThis as { navigator?: object };
const isLent = !globals.navigator;
if (isLent) globals.navigator = { userAgent: `Node.js/${parseInt(process.versions.node)}` };

export const { Client } = require('pg') as typeof Pg;
export type Client = Pg.Client;

// Other packages of a program that uses the library might take it for the sign of a browser.
if (isLent) delete globals.navigator;
