import { randomBytes } from 'node:crypto';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Child } from '../src/demo/child.js';
import { freePort } from '../src/demo/free-port.js';
import { execute } from '../src/demo/programs.js';
import { installOnce, requireProgram } from '../test/support/engines/install.js';

const VERSION = '4.4.0';

/** Listeners for TLS and SASL. Paths are of PEM files. */
export interface SecureAccess {
  /** TLS that demands a client certificate. */
  readonly tlsBroker: string;
  /** TLS with SASL PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512. Its sessions last two seconds. */
  readonly saslBroker: string;
  readonly ca: string;
  readonly cert: string;
  readonly key: string;
  readonly username: string;
  readonly password: string;
}

export interface KafkaAccess {
  /** `host:port` of each broker, in plain text. */
  readonly brokers: readonly string[];
  readonly secure?: SecureAccess | undefined;
}

export interface KafkaOptions {
  /** The first is also the controller. Kafka's own topics are on all of them. */
  readonly brokers?: number;
  /** Adds listeners to the first broker. */
  readonly secure?: boolean;
  /** Gives the JVM its optimizing compiler and more memory, which cost a short test more than they save. */
  readonly forSpeed?: boolean;
  readonly settings?: Readonly<Record<string, string | number>>;
}

/** A throwaway Kafka in a temporary folder, on free loopback ports. */
export class PrivateKafka {
  readonly #servers: Child[] = [];

  private constructor(
    readonly folder: string,
    readonly access: KafkaAccess,
    private readonly java: readonly string[],
  ) {}

  /** Makes the cluster and starts it. */
  static async create(options: KafkaOptions = {}): Promise<PrivateKafka> {
    const jvm = options.forSpeed ? ['-Xmx1g', '-XX:+UseParallelGC'] : LIGHT_JVM;
    const java = [...jvm, '-Djava.net.preferIPv4Stack=true', '-cp', join(await installKafka(), '*')];
    const folder = await mkdtemp(join(tmpdir(), 'lakejoin-kafka-'));
    const brokers = await Promise.all(Array.from({ length: options.brokers ?? 1 }, freeAddress));
    const secure = options.secure ? await makeSecrets(folder) : undefined;
    const kafka = new PrivateKafka(folder, { brokers, secure }, java);
    try {
      await kafka.#format(options.settings);
      await Promise.all(brokers.map((_, node) => kafka.start(node)));
      return kafka;
    } catch (error) {
      await kafka.destroy();
      throw error;
    }
  }

  /** Starts a stopped broker again, on the same ports. */
  async start(node = 0): Promise<void> {
    const server = new Child(requireProgram('java'), [...this.java, 'kafka.Kafka', this.#file(node)], {}, 'Kafka');
    this.#servers[node] = server;
    await server.waitFor('Kafka was ready', async () => server.output.includes('Kafka Server started'));
  }

  async stop(node = 0, signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    await this.#servers[node]?.stop(signal);
  }

  async destroy(): Promise<void> {
    await Promise.all(this.access.brokers.map((_, node) => this.stop(node)));
    await rm(this.folder, { recursive: true, force: true });
  }

  #file(node: number): string {
    return join(this.folder, `${node}.properties`);
  }

  async #format(overrides: KafkaOptions['settings']): Promise<void> {
    const { brokers } = this.access;
    const controller = await freeAddress();
    const clusterId = randomBytes(16).toString('base64url');
    const format = async (broker: string, node: number) => {
      const secure = node === 0 ? this.access.secure : undefined;
      const advertised = [`PLAINTEXT://${broker}`];
      if (secure) advertised.push(`SSL://${secure.tlsBroker}`, `SASL_SSL://${secure.saslBroker}`);
      const settings = {
        'node.id': node,
        'process.roles': node === 0 ? 'broker,controller' : 'broker',
        'controller.quorum.voters': `0@${controller}`,
        listeners: [...advertised, ...(node === 0 ? [`CONTROLLER://${controller}`] : [])].join(),
        'advertised.listeners': advertised.join(),
        'log.dirs': join(this.folder, `data-${node}`),
        'offsets.topic.replication.factor': brokers.length,
        'transaction.state.log.replication.factor': brokers.length,
        ...SETTINGS,
        ...(secure && secureSettings(this.folder, secure)),
        ...overrides,
      };
      const lines = Object.entries(settings).map(([name, value]) => `${name}=${value}\n`);
      await writeFile(this.#file(node), lines.join(''));
      const users = (secure ? ['SCRAM-SHA-256', 'SCRAM-SHA-512'] : []).map(
        (mechanism) => `--add-scram=${mechanism}=[name=${secure!.username},password=${secure!.password}]`,
      );
      const args = ['format', `--cluster-id=${clusterId}`, `--config=${this.#file(node)}`, ...users];
      await execute(requireProgram('java'), [...this.java, 'kafka.tools.StorageTool', ...args]);
    };
    await Promise.all(brokers.map(format));
  }
}

const LIGHT_JVM = ['-Xmx512m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1'];

const SETTINGS = {
  'controller.listener.names': 'CONTROLLER',
  'listener.security.protocol.map': 'CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL',
  'offsets.topic.num.partitions': 2,
  'transaction.state.log.num.partitions': 2,
  'transaction.state.log.min.isr': 1,
  'share.coordinator.state.topic.replication.factor': 1,
  'share.coordinator.state.topic.min.isr': 1,
  'group.initial.rebalance.delay.ms': 0,
  'transaction.abort.timed.out.transaction.cleanup.interval.ms': 1000,
  'log.cleaner.backoff.ms': 500,
  'log.cleaner.dedupe.buffer.size': 2 ** 21,
  'log.index.size.max.bytes': 2 ** 20,
};

function secureSettings(folder: string, { ca, username, password }: SecureAccess) {
  const modules = 'org.apache.kafka.common.security';
  const scram = `${modules}.scram.ScramLoginModule required;`;
  return {
    'ssl.keystore.type': 'PEM',
    'ssl.keystore.location': join(folder, 'broker.pem'),
    'ssl.truststore.type': 'PEM',
    'ssl.truststore.location': ca,
    'listener.name.ssl.ssl.client.auth': 'required',
    'sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-256,SCRAM-SHA-512',
    'connections.max.reauth.ms': 2000,
    'listener.name.sasl_ssl.plain.sasl.jaas.config': `${modules}.plain.PlainLoginModule required user_${username}="${password}";`,
    'listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config': scram,
    'listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config': scram,
  };
}

async function makeSecrets(folder: string): Promise<SecureAccess> {
  const path = (name: string) => join(folder, name);
  const certify = (name: string, ...more: string[]) =>
    execute('openssl', [
      ...['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-subj', `/CN=${name}`],
      ...['-keyout', path(`${name}.key`), '-out', path(`${name}.crt`), ...more],
    ]);
  const signed = ['-CA', path('ca.crt'), '-CAkey', path('ca.key'), '-addext', 'basicConstraints=CA:false'];
  await certify('ca');
  await certify('client', ...signed);
  await certify('broker', ...signed, '-addext', 'subjectAltName=IP:127.0.0.1');
  await writeFile(path('broker.pem'), [await readFile(path('broker.key')), await readFile(path('broker.crt'))]);
  return {
    tlsBroker: await freeAddress(),
    saslBroker: await freeAddress(),
    ca: path('ca.crt'),
    cert: path('client.crt'),
    key: path('client.key'),
    username: 'lakejoin',
    password: randomBytes(12).toString('hex'),
  };
}

async function freeAddress(): Promise<string> {
  return `127.0.0.1:${await freePort()}`;
}

/** The folder of the broker's jars. Its readiness shows only in its log, so it gets a logger. */
function installKafka(): Promise<string> {
  const dependency = (group: string, artifact: string, version: string) =>
    `<dependency><groupId>${group}</groupId><artifactId>${artifact}</artifactId><version>${version}</version></dependency>`;
  const pom = `<project><modelVersion>4.0.0</modelVersion>
    <groupId>lakejoin</groupId><artifactId>kafka</artifactId><version>1</version>
    <dependencies>
      ${dependency('org.apache.kafka', 'kafka_2.13', VERSION)}
      ${dependency('org.slf4j', 'slf4j-simple', '1.7.36')}
    </dependencies></project>`;
  return installOnce(`kafka-${VERSION}`, async (folder) => {
    await writeFile(join(folder, 'pom.xml'), pom);
    const args = ['--batch-mode', '--quiet', 'dependency:copy-dependencies', `-DoutputDirectory=${folder}`];
    await execute(requireProgram('mvn'), args, { cwd: folder });
  });
}
