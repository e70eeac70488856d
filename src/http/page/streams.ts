import { formatCount, formatSeconds } from '../../status/wording.js';
import { type Content, markup } from './markup.js';
import { card, grid, type View } from './view.js';

export function streams({ status }: View): Content {
  const headings = ['Stream', 'Phase', 'Partitions', 'Lag', 'A second', 'Read', 'Written', 'Dead letters'];
  const rows = status.streams.map(({ name, into, phase, partitions, lag, rate, read, written, deadLetters }) => [
    markup`<span title="Writes ${into}">${name}</span>`,
    markup`<strong class="phase ${phase}">${phase}</strong>`,
    ...[partitions.length, lag, rate, read, written, deadLetters].map(formatCount),
  ]);
  return rows.length > 0 && card('Streams', 'Messages of the partitions that this process has', grid(headings, rows));
}

export function topics({ status, table }: View): Content {
  const rows = status.tables.flatMap(({ name, topic }) =>
    topic && (table ?? name) === name
      ? [[name, topic.name, formatCount(topic.lag.messages), formatSeconds(topic.lag.seconds)]]
      : [],
  );
  const headings = ['Table', 'Topic', 'Messages to read', 'Lag'];
  return rows.length > 0 && card('Topics', 'How far each table is behind its topic', grid(headings, rows));
}

export function functions({ monitor }: View): Content {
  const rows = Array.from(monitor.duties.functions.values(), ({ config, totals }) => [
    config.name,
    `${totals.running} of ${config.concurrency}`,
    ...[totals.calls, totals.retries, totals.failures].map(formatCount),
    `${formatCount(totals.calls > 0 ? (1000 * totals.seconds) / totals.calls : null)} ms`,
  ]);
  const headings = ['Function', 'Running', 'Calls', 'Retries', 'Failures', 'Mean time'];
  return rows.length > 0 && card('Functions', 'Since this process started', grid(headings, rows));
}
