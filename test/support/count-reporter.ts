import type { Reporter, TestModule } from 'vitest/node';

/** Ends the output with one plain line. A file that failed to load and a stray error each count as a failure. */
export class CountReporter implements Reporter {
  onTestRunEnd(modules: readonly TestModule[], unhandledErrors: readonly unknown[]): void {
    const count = (state: 'passed' | 'failed') => modules.flatMap((file) => [...file.children.allTests(state)]).length;
    const suites = modules.flatMap((file) => [file, ...file.children.allSuites()]);
    const broken = suites.filter((suite) => suite.errors().length > 0).length;
    console.log(`${count('passed')} passed, ${count('failed') + broken + unhandledErrors.length} failed`);
  }
}
