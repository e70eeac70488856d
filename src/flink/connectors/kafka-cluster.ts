import { brokerAddresses } from '../../config/values.js';
import { escaped } from '../../setup/config-text.js';
import type { Draft } from '../draft.js';
import type { Table } from '../syntax/create-table.js';
import { namesIn, type Options } from './options.js';

const [SERVERS, PROTOCOL, MECHANISM] = [
  'properties.bootstrap.servers',
  'properties.security.protocol',
  'properties.sasl.mechanism',
];
const MECHANISMS = ['plain', 'scram-sha-256', 'scram-sha-512'];

/** Sets the config's `kafka`. */
export function connectToKafka(draft: Draft, table: Table): void {
  const options = draft.optionsOf(table);
  const brokers = namesIn(options.required(SERVERS), ',').map((it) => it.replace(/^\w+:\/\//, ''));
  options.check(SERVERS, () => brokerAddresses(brokers.join()));
  const protocol = options.word(PROTOCOL) ?? 'plaintext';
  if (!/^(sasl_)?(plaintext|ssl)$/.test(protocol)) options.refuseChoice(PROTOCOL, '');
  const tls = protocol.endsWith('ssl') ? tlsOf(draft, options) : undefined;
  const sasl = protocol.startsWith('sasl') ? saslOf(draft, options) : undefined;
  draft.agree('Kafka cluster, or way to connect to it,', [brokers.toSorted(), tls, sasl], table);
  draft.shared.kafka = { brokers: brokers.map(escaped), tls, sasl };
}

function tlsOf({ report }: Draft, options: Options): object | true {
  const get = (key: string): string | undefined => options.get(`properties.ssl.${key}`);
  const pem = (name: string, what: string): string => report.variable(name, `the path of a PEM file with ${what}`);
  const [roots, isPem, rootsText] = [
    get('truststore.location'),
    get('truststore.type') === 'PEM',
    get('truststore.certificates'),
  ];
  const ca =
    roots && isPem ? escaped(roots) : (roots ?? rootsText) && pem('KAFKA_CA_FILE', "the truststore's certificates");
  const hasIdentity = [get('keystore.location'), get('keystore.key'), get('keystore.certificate.chain')].some(Boolean);
  if (get('endpoint.identification.algorithm') === '')
    report.changes.add("lakejoin always verifies the brokers' host names.");
  options.drop(/^properties\.ssl\.(truststore|keystore|key)\.(password|type)$/);
  const identity = hasIdentity && {
    cert: pem('KAFKA_CERT_FILE', "the keystore's certificate"),
    key: pem('KAFKA_KEY_FILE', "the keystore's key, not encrypted"),
  };
  return ca || identity ? { ca, ...identity } : true;
}

/** The user's name can be half of an API key, so it is kept out of the config too. */
function saslOf({ report }: Draft, options: Options): object {
  const mechanism =
    options.word(MECHANISM) ?? options.refuse(MECHANISM, 'is missing, and its default, GSSAPI, is not translated.');
  if (!MECHANISMS.includes(mechanism)) options.refuseChoice(MECHANISM, `These are: ${MECHANISMS.join(', ')}.`);
  options.get('properties.sasl.jaas.config');
  const variable = (part: string): string =>
    report.variable(`KAFKA_${part.toUpperCase()}`, `the ${part} in sasl.jaas.config`);
  return { mechanism, username: variable('username'), password: variable('password') };
}
