import { defineConfig } from 'vitest/config';
import { CountReporter } from './test/support/count-reporter.js';

const MINUTE_MS = 60_000;

export default defineConfig({
  test: {
    globalSetup: 'test/support/global-setup.ts',
    reporters: ['default', new CountReporter()],
    maxWorkers: 4,
    projects: [
      project('main', 'test/**/*.test.ts', ['test/interop/**', 'test/kafka/**'], 3 * MINUTE_MS),
      project('kafka', 'test/kafka/**/*.test.ts', [], 3 * MINUTE_MS, ['test/support/kafka-setup.ts']),
      project('interop', 'test/interop/**/*.test.ts', [], 10 * MINUTE_MS),
    ],
  },
});

function project(name: string, include: string, exclude: string[], timeoutMs: number, globalSetup: string[] = []) {
  return {
    test: {
      name,
      include: [include],
      exclude,
      globalSetup,
      setupFiles: 'test/support/worker-setup.ts',
      testTimeout: timeoutMs,
      hookTimeout: timeoutMs,
    },
  };
}
