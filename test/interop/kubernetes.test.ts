import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { loadConfig } from '../../src/config/load.js';
import { parseSize } from '../../src/config/units.js';
import { execute } from '../../src/demo/programs.js';
import { pythonPackage, requireProgram } from '../support/engines/install.js';
import { temporaryFolder } from '../support/folder.js';

const FILE = 'deploy/kubernetes.yaml';
const TEXT = readFileSync(FILE, 'utf8');
const RESOURCES = parseAllDocuments(TEXT).map((document) => document.toJS());
const resource = (kind: string) => RESOURCES.find((it) => it.kind === kind);

test("the manifests fit Kubernetes's own schemas, which refuse a misspelt field", async () => {
  const env = { ...process.env, PYTHONPATH: await pythonPackage('kubernetes-validate', '1.37.0') };
  const validate = (version: string, file: string) =>
    execute(requireProgram('python3'), ['-m', 'kubernetes_validate', '--strict', '-k', version, file], { env });
  for (const version of ['1.27', '1.37']) {
    // A kind that it does not know is only a warning.
    expect((await validate(version, FILE)).stdout.match(/ passed /g)).toHaveLength(RESOURCES.length);
  }
  const misspelt = join(await temporaryFolder(), 'misspelt.yaml');
  writeFileSync(misspelt, TEXT.replace('livenessProbe', 'livenesProbe'));
  await expect(validate('1.37', misspelt)).rejects.toMatchObject({ stdout: expect.stringContaining('livenesProbe') });
});

test('the config in the manifests loads, and fits the ports, volumes and memory of the pod', async () => {
  const file = join(await temporaryFolder(), 'lakejoin.yaml');
  writeFileSync(file, resource('ConfigMap').data['lakejoin.yaml']);
  const config = await loadConfig(file, { DATABASE_URL: 'postgres://lakejoin@db.example.com/shop' });
  const { template, volumeClaimTemplates, selector } = resource('StatefulSet').spec;
  const [container] = template.spec.containers;
  const mountOf = (volume: string) => container.volumeMounts.find(({ name }: any) => name === volume).mountPath;

  expect(config.source.postgres()).toContain('db.example.com');
  expect(config.http).toEqual({ host: '0.0.0.0', port: container.ports[0].containerPort });
  expect(config.stateFolder.startsWith(`${mountOf(volumeClaimTemplates[0].metadata.name)}/`)).toBe(true);
  expect(container.workingDir).toBe(mountOf('config'));
  expect(parseSize(container.resources.requests.memory)).toBeGreaterThan(1.25 * config.memoryBytes);
  expect(parseSize(container.resources.limits.memory)).toBeGreaterThan(2.5 * config.memoryBytes);
  // /readyz fails throughout a load.
  for (const probe of ['startupProbe', 'livenessProbe', 'readinessProbe']) {
    expect(container[probe].httpGet).toEqual({ path: '/healthz', port: container.ports[0].name });
  }
  const selectors = [
    selector.matchLabels,
    resource('Service').spec.selector,
    resource('PodDisruptionBudget').spec.selector.matchLabels,
  ];
  for (const labels of selectors) expect(template.metadata.labels).toMatchObject(labels);
});
