import { Document, isScalar, visit } from 'yaml';
import { oneLine } from '../text.js';
import type { Proposal } from './proposals.js';

/** What a new config says besides its tables. `postgres` and the storage's settings may hold variables. */
export interface Header {
  readonly schemaFile: string;
  readonly name: string;
  readonly postgres: string;
  readonly publication: string | undefined;
  readonly storage: string;
  readonly endpoint: string | undefined;
}

export interface Contents {
  readonly replicas: readonly Proposal[];
  readonly joins: readonly Proposal[];
  /** Why each table that is not among them cannot work. */
  readonly omissions: readonly string[];
}

export function configText(header: Header, { replicas, joins, omissions }: Contents): string {
  const { name, postgres, publication, storage, endpoint } = header;
  const sections = [
    section('Each of these replicates a table.', replicas.map(tableText), '\n'),
    section('Each of these joins a table to those that its foreign keys point at.', joins.map(tableText), '\n\n'),
    section(
      'Left out:',
      omissions.map((omission) => comment(`- ${omission}`)),
      '\n',
    ),
  ];
  return `${comment(`yaml-language-server: $schema=${header.schemaFile}`)}
# \`lakejoin check\` tests this config, and \`lakejoin run\` starts the pipeline.

# The replication slot is lakejoin_<name>.
${entry({ name })}

source:
  # What the URL leaves out comes from the PG* variables and ~/.pgpass, as for psql.
${indent(entry({ postgres }))}
  # With a publication that an administrator keeps, the role needs only REPLICATION and SELECT.
${indent(publication ? entry({ publication: escaped(publication) }) : '# publication: lake')}

storage:
  # s3://bucket/prefix, or a folder. A table lives at <url>/<table>.
${indent(entry({ url: storage }))}
${indent(endpoint ? entry({ endpoint }) : '# endpoint: http://127.0.0.1:9000 # for a store other than Amazon S3')}

# state: ./.lakejoin # a cache of the source tables
# checkpoint: 30s # the time between commits
# retain: 24h # how long replaced files are kept
# memory: 1GB
# http: 127.0.0.1:9464 # the status page, /metrics, /healthz and /readyz

# Remove the tables and columns that you do not need. A table also takes \`partition_by: [column]\`.
tables:
${indent(sections.filter(Boolean).join('\n\n'))}
`;
}

/** Keeps a `${` from being read as a variable. */
export function escaped(text: string): string {
  return text.replaceAll('${', () => '$${');
}

function section(title: string, entries: readonly string[], separator: string): string {
  return entries.length > 0 ? `${comment(title)}\n${entries.join(separator)}` : '';
}

function tableText({ name, settings, notes }: Proposal): string {
  const { from, query } = settings;
  const written = { ...settings, from: from && escaped(from), query: query && escaped(query) };
  return [...notes.map(comment), entry({ [name]: written })].join('\n');
}

function entry(value: object): string {
  const document = new Document(value);
  visit(document, {
    Seq: (_, list) => void (list.flow = list.items.every(isScalar)),
  });
  return document.toString({ lineWidth: 0, flowCollectionPadding: false, singleQuote: true }).trimEnd();
}

export function comment(text: string): string {
  return `# ${oneLine(text)}`;
}

function indent(text: string): string {
  return text.replace(/(^|\n)(?=[^\n])/g, '$1  ');
}
