import { type Browser, chromium } from 'playwright-core';
import { findOnPath } from '../src/demo/programs.js';

const PROGRAMS = ['chromium', 'chromium-browser', 'google-chrome'];

/** Starts the machine's own Chromium: the one that CHROMIUM names, or else the one on PATH. */
export function launchBrowser(): Promise<Browser> {
  const executablePath = process.env.CHROMIUM || PROGRAMS.map(findOnPath).find(Boolean);
  if (!executablePath) {
    throw new Error('Chromium is not on PATH. Install it (on Debian: apt-get install chromium), or set CHROMIUM.');
  }
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}
