/** No Docker engine is needed: the services' commands, variables and mounts are run against native servers. */
import { readFile } from 'node:fs/promises';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { CreateBucketCommand, PutObjectCommand } from '@aws-sdk/client-s3';
import { expect, onTestFinished, test } from 'vitest';
import { s3Client } from '../../scripts/private-minio.js';
import { tool } from '../../scripts/tools.js';
import { Cli } from '../../src/demo/cli.js';
import { freePort } from '../../src/demo/free-port.js';
import { execute } from '../../src/demo/programs.js';
import { rowsInLake, rowsInPostgres } from '../../src/demo/shop.js';
import { temporaryFolder } from '../support/folder.js';
import { startMinio } from '../support/minio.js';
import { openDatabase, startPostgres } from '../support/postgres.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));

async function composeServices(): Promise<Record<string, any>> {
  const { stdout } = await execute(await tool('docker-compose'), ['--profile=load', 'config', '--format=json'], {
    cwd: ROOT,
    env: { PATH: process.env.PATH, HOME: await temporaryFolder(), LOAD_SECONDS: '4', LOAD_RATE: '200' },
  });
  return JSON.parse(stdout).services;
}

/** The service as it would be on this machine: mounts become local paths, and addresses the native servers'. */
async function native(service: any, addresses: Record<string, string>) {
  const replacements = Object.entries(addresses);
  for (const { type, source, target } of service.volumes) {
    replacements.push([target, type === 'bind' ? source : await temporaryFolder()]);
  }
  return JSON.parse(JSON.stringify(service), (_, value) =>
    typeof value === 'string' ? replacements.reduce((text, [from, to]) => text.replaceAll(from, to), value) : value,
  );
}

/** Does what the Postgres image does with the service's settings. */
async function startShop({ command, environment, volumes }: any) {
  const settings = Object.fromEntries(command.filter((word) => word.includes('=')).map((word) => word.split('=')));
  const server = await startPostgres({
    password: environment.POSTGRES_PASSWORD,
    settings: { wal_level: 'replica', ...settings },
  });
  await openDatabase(server.url()).query(`create database ${environment.POSTGRES_DB}`);
  const shop = openDatabase(server.url(environment.POSTGRES_DB));
  const scripts = volumes.filter(({ target }) => target.startsWith('/docker-entrypoint-initdb.d/'));
  for (const { source } of scripts.sort((a, b) => a.target.localeCompare(b.target))) {
    await shop.query(await readFile(source, 'utf8'));
  }
  return { server, shop };
}

async function startStack() {
  const services = await composeServices();
  const { server, shop } = await startShop(services.postgres);
  const { MINIO_ROOT_USER, MINIO_ROOT_PASSWORD } = services.minio.environment;
  const minio = await startMinio(MINIO_ROOT_USER, MINIO_ROOT_PASSWORD);
  const http = `127.0.0.1:${await freePort()}`;
  const addresses = {
    '@postgres:5432': `@127.0.0.1:${server.port}`,
    'http://minio:9000': minio.access.endpoint,
    '127.0.0.1:9464': http,
    '0.0.0.0:9464': http,
  };
  for (const name of Object.keys(services)) services[name] = await native(services[name], addresses);

  const machine = {
    PATH: [server.bin, dirname(await tool('mc')), dirname(process.execPath), process.env.PATH].join(delimiter),
    HOME: await temporaryFolder(),
    // mc's built-in name for the server beside it.
    MC_HOST_local: minio.access.endpoint,
  };
  const exec = (service: any, [program, ...args]: string[]) =>
    execute(program!, args, { env: { ...machine, ...service.environment } });
  return {
    services,
    shop,
    run: (service: any) => exec(service, service.entrypoint),
    checkHealth: (service: any) => exec(service, service.healthcheck.test.slice(1)),
  };
}

test('images are pinned, ports are on loopback, and the service is not root', async () => {
  const services = Object.values(await composeServices());
  const dockerfile = await readFile(join(ROOT, 'Dockerfile'), 'utf8');

  const images = [...services.flatMap(({ image }) => image ?? []), dockerfile.match(/^FROM (\S+)/m)![1]];
  expect(images).toHaveLength(5);
  for (const image of images) expect(image).toMatch(/:(\d+\.\d+|RELEASE\.\d{4})/);
  const servers = services.filter(({ ports }) => ports);
  expect(servers).toHaveLength(3);
  for (const { ports, healthcheck } of servers) {
    for (const port of ports) expect(port.host_ip).toBe('127.0.0.1');
    expect(healthcheck.test[0]).toBe('CMD');
  }
  expect(dockerfile).toMatch(/^USER node$/m);
});

test('the bucket set-up can run twice, and its user can write nowhere but under the lake', async () => {
  const { services, run } = await startStack();
  await run(services['minio-setup']);
  await run(services['minio-setup']);

  const { environment } = services.lakejoin;
  const client = s3Client({ endpoint: environment.S3_ENDPOINT, env: environment });
  onTestFinished(() => client.destroy());
  const put = (Key: string) => client.send(new PutObjectCommand({ Bucket: 'lake', Key, Body: 'x' }));

  await put('silver/allowed');
  await expect(put('gold/refused')).rejects.toMatchObject({ name: 'AccessDenied' });
  await expect(client.send(new CreateBucketCommand({ Bucket: 'other' }))).rejects.toMatchObject({
    name: 'AccessDenied',
  });
});

test('under the load generator the stack is healthy and the lake equals Postgres', async () => {
  const { services, shop, run, checkHealth } = await startStack();
  await checkHealth(services.postgres);
  await checkHealth(services.minio);
  await run(services['minio-setup']);
  await expect(checkHealth(services.lakejoin)).rejects.toThrow();

  const cli = new Cli(services.lakejoin.working_dir, services.lakejoin.environment);
  const service = cli.start(...services.lakejoin.command);
  onTestFinished(async () => void (await service.stop('SIGKILL')));
  await service.waitFor('it was healthy', () => checkHealth(services.lakejoin).then(Boolean, () => false));
  expect(await rowsInLake(cli)).toHaveLength(3);

  await run(services.load);

  const expected = await rowsInPostgres(await shop.connect());
  expect(expected.length).toBeGreaterThan(50);
  await expect.poll(() => rowsInLake(cli), { timeout: 60_000 }).toEqual(expected);
  await cli.run('compact');
  expect(await rowsInLake(cli, '--read-optimized')).toEqual(expected);
  expect(await service.stop()).toBe(0);
});
