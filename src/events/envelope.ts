import { isUtf8 } from 'node:buffer';
import type { Message } from '../kafka/message.js';
import { Misfit } from './json/misfit.js';

/** A column that comes from around a message's value. `*` leaves it out. */
export interface EnvelopeColumn {
  readonly name: string;
  readonly type: string;
  json(message: Message): string;
}

const LAST_MILLISECOND = BigInt(Date.UTC(9999, 11, 31));

export const ENVELOPE: readonly EnvelopeColumn[] = [
  { name: '_key', type: 'VARCHAR', json: keyJson },
  { name: '_timestamp', type: 'TIMESTAMP', json: timestampJson },
  { name: '_partition', type: 'INTEGER', json: ({ partition }) => String(partition) },
  { name: '_offset', type: 'BIGINT', json: ({ offset }) => String(offset) },
];

function keyJson({ key }: Message): string {
  if (key && !isUtf8(key)) throw new Misfit('has a key that is not UTF-8 text, and the query reads _key');
  return JSON.stringify(key && key.toString());
}

/** Kafka gives -1 for a message without a time. */
function timestampJson({ timestamp }: Message): string {
  if (timestamp > LAST_MILLISECOND) throw new Misfit('has a timestamp after the year 9999, and the query reads it');
  return JSON.stringify(timestamp < 0n ? null : new Date(Number(timestamp)));
}
