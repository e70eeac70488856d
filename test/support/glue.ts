import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { afterAll, onTestFinished } from 'vitest';
import { Glue, type Partition, type Table } from '../../src/packages/glue.js';
import { Driver } from './engines/driver.js';
import { pythonPackage } from './engines/install.js';

const REGION = 'us-east-1';
/** Glue's limits, which moto lacks. */
const BATCH_LIMITS = { PartitionInputList: 100, Entries: 100, PartitionsToDelete: 25 };
const PAGE_LIMIT = 1000;

/** What to do in place of answering a call: keep silent, or give this error. */
export type Fault = 'hang' | { readonly status: number; readonly type: string; readonly message?: string };

let moto: Promise<{ driver: Driver; endpoint: string }> | undefined;
afterAll(async () => (await moto)?.driver.close());

async function startMoto(): Promise<{ driver: Driver; endpoint: string }> {
  const packages = await pythonPackage('moto', '5.2.5', ['flask==3.1.3', 'flask-cors==6.0.5', 'pyparsing==3.3.3']);
  const driver = new Driver('glue.py', packages);
  return { driver, endpoint: `http://127.0.0.1:${await driver.call<number>('port', {})}` };
}

/** A database name of its own on moto's Glue, behind a loopback proxy that injects faults and Glue's limits. */
export class TestGlue {
  readonly database = `lake_${randomBytes(6).toString('hex')}`;
  /** Goes straight to moto, as a user of the catalog would. */
  readonly client: Glue;
  fault: (operation: string) => Fault | undefined = () => undefined;
  readonly #target: string;
  readonly #calls: string[] = [];
  readonly #server = createServer((request, response) => {
    this.#serve(request, response).catch(() => response.destroy());
  });

  private constructor(target: string) {
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
    this.#target = target;
    this.client = new Glue({ endpoint: target, region: REGION });
  }

  /** It stops when the test ends. */
  static async start(): Promise<TestGlue> {
    const glue = new TestGlue((await (moto ??= startMoto())).endpoint);
    await once(glue.#server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => {
      glue.client.destroy();
      glue.#server.close().closeAllConnections();
    });
    return glue;
  }

  /** The config's `catalog`. */
  get config(): { glue: string; endpoint: string; region: string } {
    const { port } = this.#server.address() as AddressInfo;
    return { glue: this.database, endpoint: `http://127.0.0.1:${port}`, region: REGION };
  }

  /** The operations that came through the proxy since this was last called. */
  takeCalls(): string[] {
    return this.#calls.splice(0);
  }

  async table(Name: string): Promise<Table> {
    return (await this.client.getTable({ DatabaseName: this.database, Name })).Table!;
  }

  async partitions(TableName: string): Promise<Partition[]> {
    return (await this.client.getPartitions({ DatabaseName: this.database, TableName })).Partitions!;
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const body = await text(request);
    const input = JSON.parse(body);
    const operation = String(request.headers['x-amz-target']).replace('AWSGlue.', '');
    this.#calls.push(operation);
    const isTooLarge =
      input.MaxResults > PAGE_LIMIT || Object.entries(BATCH_LIMITS).some(([key, limit]) => input[key]?.length > limit);
    const fault = isTooLarge ? { status: 400, type: 'ValidationException' } : this.fault(operation);
    if (fault === 'hang') return;
    const answer = (status: number, json: object, type?: string | null) =>
      void response.writeHead(status, type ? { 'x-amzn-errortype': type } : {}).end(JSON.stringify(json));
    if (fault) return answer(fault.status, { __type: fault.type, Message: fault.message ?? 'Injected' });

    const names = ['authorization', 'content-type', 'x-amz-target', 'x-amz-date'];
    const headers = Object.fromEntries(names.map((name) => [name, String(request.headers[name])]));
    const { NextToken = '0', MaxResults = PAGE_LIMIT, ...unpaged } = input;
    const reply = await fetch(this.#target, { method: 'POST', headers, body: JSON.stringify(unpaged) });
    const output = JSON.parse((await reply.text()) || '{}');
    if (operation === 'GetPartitions' && reply.ok) {
      const end = Number(NextToken) + MaxResults;
      if (end < output.Partitions.length) output.NextToken = String(end);
      output.Partitions = output.Partitions.slice(Number(NextToken), end);
    }
    answer(reply.status, output, reply.headers.get('x-amzn-errortype'));
  }
}
