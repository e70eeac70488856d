import { expect } from 'vitest';
import { freePort } from '../../src/demo/free-port.js';
import type { TestPipeline } from './pipeline.js';

export const PATIENT = { timeout: 120_000, interval: 200 };

/** A service's HTTP side. */
export class Watch {
  private constructor(
    readonly url: string,
    readonly pipeline: string,
  ) {}

  /** Turns `http` on, before the service starts. */
  static async of(pipeline: TestPipeline): Promise<Watch> {
    const http = `127.0.0.1:${await freePort()}`;
    await pipeline.configure({ http });
    return new Watch(`http://${http}`, pipeline.config.name);
  }

  async text(path: string): Promise<string> {
    return (await fetch(this.url + path)).text();
  }

  /** By series, such as `lakejoin_table_rows{table="t"}`, without the label of the pipeline. */
  async metrics(): Promise<Record<string, number>> {
    const lines = (await this.text('/metrics')).split('\n').filter((line) => /^\w/.test(line));
    const own = new RegExp(`\\{pipeline="${this.pipeline}"\\}|,pipeline="${this.pipeline}"`);
    return Object.fromEntries(
      lines.map((line) => line.replace(own, '').split(' ')).map(([it, value]) => [it, +value!]),
    );
  }

  async reaches(phase: string): Promise<void> {
    await expect.poll(() => this.text('/healthz'), PATIENT).toBe(`${phase}\n`);
  }
}
