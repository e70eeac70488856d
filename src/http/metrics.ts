import { Counter, Gauge, Registry } from '../packages/prometheus.js';
import type { CallTotals } from '../functions/user-function.js';
import type { Phase } from '../host.js';
import type { JobStatus } from '../status/jobs.js';
import type { LiveStatus, Monitor } from '../status/monitor.js';
import type { LiveStream } from '../status/stream-monitor.js';
import type { TableStatus } from '../status/tables.js';
import type { TableTotals } from '../status/totals.js';

/** What is not known has no sample, since a zero would look like good news. */
type Value = number | boolean | null | undefined;
type Sample = readonly [labels: Readonly<Record<string, string>>, value: Value];
/** A name that ends in `_total` is a counter. */
type Family = readonly [name: string, help: string, samples: Value | readonly Sample[]];
type Section = (status: LiveStatus, monitor: Monitor) => Family[];

const PHASES: readonly Phase[] = ['starting', 'standby', 'loading', 'streaming', 'retrying', 'blocked'];
const SECTIONS: readonly Section[] = [
  serviceMetrics,
  sourceMetrics,
  tableMetrics,
  streamMetrics,
  functionMetrics,
  jobMetrics,
  processMetrics,
];

export const METRICS_TYPE = Registry.PROMETHEUS_CONTENT_TYPE;

/** Each scrape has a registry of its own, so that nothing is kept or measured in between. */
export async function renderMetrics(monitor: Monitor): Promise<string> {
  const status = await monitor.status();
  const registry = new Registry();
  registry.setDefaultLabels({ pipeline: status.name });
  for (const section of SECTIONS) for (const family of section(status, monitor)) register(registry, family);
  return registry.metrics();
}

function register(registry: Registry, [name, help, given]: Family): void {
  const samples: readonly Sample[] = typeof given === 'object' && given ? given : [[{}, given]];
  const known = samples.filter(([, value]) => value != null);
  if (known.length === 0) return;
  const options = { name, help, labelNames: Object.keys(known[0]![0]), registers: [registry] };
  const metric = name.endsWith('_total') ? new Counter(options) : new Gauge(options);
  for (const [labels, value] of known) metric.inc(labels, Number(value));
}

function by(label: string, values: Readonly<Record<string, Value>>, shared: Sample[0] = {}): Sample[] {
  return Object.entries(values).map(([key, value]) => [{ ...shared, [label]: key }, value]);
}

function serviceMetrics({ phase, problems, catalogProblem, disk }: LiveStatus, { totals, duties }: Monitor): Family[] {
  const { checkpointMs, catalog } = duties.config;
  const isBlocked = problems.some(({ kind }) => kind === 'blocked');
  const failures = {
    ...totals.failures,
    unavailable: totals.failures.unavailable + (duties.jobs?.activity.failures ?? 0),
  };
  return [
    ['lakejoin_phase', 'Is 1 for the phase of this process.', PHASES.map((it) => [{ phase: it }, it === phase])],
    ['lakejoin_blocked', 'Is 1 while a row or a message holds up a table or a stream.', isBlocked],
    ['lakejoin_failures_total', 'Failures after which the service tried again.', by('kind', failures)],
    ['lakejoin_catalog_failing', 'Is 1 while the catalog cannot be updated.', catalog && catalogProblem !== null],
    ['lakejoin_checkpoints_total', 'Checkpoints, with or without changes.', totals.checkpoints],
    ['lakejoin_checkpoint_seconds_total', 'Time spent in checkpoints.', totals.checkpointSeconds],
    ['lakejoin_checkpoint_interval_seconds', 'The `checkpoint` of the config.', checkpointMs / 1000],
    ['lakejoin_state_disk_free_bytes', "Free space on the state folder's disk.", disk?.freeBytes],
    ['lakejoin_state_disk_size_bytes', "The size of the state folder's disk.", disk?.sizeBytes],
  ];
}

function sourceMetrics({ lag, watermark, slot, isSourceUp, copy }: LiveStatus, { totals }: Monitor): Family[] {
  const watermarkSeconds = watermark === null ? null : Date.parse(watermark) / 1000;
  return [
    ['lakejoin_lag_seconds', 'The age of the watermark.', lag.seconds],
    ['lakejoin_lag_bytes', "The WAL between the lake's position and the server's.", lag.bytes],
    ['lakejoin_watermark_timestamp_seconds', 'The Postgres time up to which the lake is complete.', watermarkSeconds],
    ['lakejoin_source_up', 'Is 1 if Postgres answered when it was last asked.', isSourceUp],
    ['lakejoin_source_changes_total', 'Changes that were taken from the stream.', totals.changes],
    ['lakejoin_slot_retained_bytes', 'The WAL that Postgres keeps for the slot.', slot?.retainedBytes],
    ['lakejoin_slot_safe_bytes', 'The WAL that may still be written before the slot is at risk.', slot?.safeBytes],
    ['lakejoin_load_copied_rows', 'Source rows that the load under way has copied.', copy?.rows],
  ];
}

function tableMetrics({ tables }: LiveStatus, { totals }: Monitor): Family[] {
  const each = (valueOf: (table: TableStatus) => Value): Sample[] =>
    tables.map((table) => [{ table: table.name }, valueOf(table)]);
  const counted = (label: string, part: keyof TableTotals): Sample[] =>
    [...totals.tables].flatMap(([table, counts]) => by(label, counts[part], { table }));
  return [
    ['lakejoin_table_rows', 'Rows in the table.', each((it) => it.rows)],
    ['lakejoin_table_partitions', 'Partitions that have files.', each((it) => it.storage?.partitions)],
    ['lakejoin_table_files', 'Base files and logs of the newest commit.', each((it) => it.storage?.files)],
    ['lakejoin_table_bytes', 'The size of those files.', each((it) => it.storage?.bytes)],
    ['lakejoin_table_stored_bytes', 'The same, with replaced files.', each((it) => it.storage?.storedBytes)],
    ['lakejoin_table_logs', 'Logs that await compaction.', each((it) => it.storage?.logs)],
    ['lakejoin_table_log_bytes', 'The size of those logs.', each((it) => it.storage?.logBytes)],
    ['lakejoin_table_due_groups', 'File groups that are due for compaction.', each((it) => it.storage?.dueGroups)],
    [
      'lakejoin_table_lag_messages',
      "The offsets between a table and its topic's end.",
      each((it) => it.topic?.lag.messages),
    ],
    ['lakejoin_table_lag_seconds', "The age of a topic table's watermark.", each((it) => it.topic?.lag.seconds)],
    ['lakejoin_table_commits_total', 'Commits that this process made.', counted('kind', 'commits')],
    ['lakejoin_table_written_rows_total', 'Rows that those commits changed.', counted('operation', 'rows')],
  ];
}

function streamMetrics({ streams }: LiveStatus): Family[] {
  const each = (valueOf: (stream: LiveStream) => Value): Sample[] =>
    streams.map((stream) => [{ stream: stream.name }, valueOf(stream)]);
  const phases = streams.flatMap(({ name, phase }) =>
    PHASES.map((it): Sample => [{ stream: name, phase: it }, it === phase]),
  );
  return [
    ['lakejoin_stream_phase', 'Is 1 for the phase of the stream in this process.', phases],
    ['lakejoin_stream_partitions', 'The input partitions that this process has.', each((it) => it.partitions.length)],
    ['lakejoin_stream_lag_messages', 'The offsets that are left to read in those.', each((it) => it.lag)],
    ['lakejoin_stream_read_total', 'Messages whose offsets were committed.', each((it) => it.read)],
    ['lakejoin_stream_written_total', 'Messages that were written.', each((it) => it.written)],
    ['lakejoin_stream_dead_letters_total', 'Messages sent to the dead-letter topic.', each((it) => it.deadLetters)],
    ['lakejoin_stream_commits_total', 'Transactions.', each((it) => it.commits)],
    [
      'lakejoin_stream_rebalances_total',
      'Times that it took up a share of the partitions.',
      each((it) => it.rebalances),
    ],
    ['lakejoin_stream_failures_total', 'Failures after which it tried again.', each((it) => it.failures)],
    ['lakejoin_stream_undeclared_total', 'Values left out for not being in the schema.', each((it) => it.undeclared)],
  ];
}

function functionMetrics(_: LiveStatus, { duties }: Monitor): Family[] {
  const each = (total: keyof CallTotals): Sample[] =>
    Array.from(duties.functions, ([name, { totals }]) => [{ function: name }, totals[total]]);
  return [
    ['lakejoin_function_running', 'Calls that are under way.', each('running')],
    ['lakejoin_function_calls_total', 'Calls.', each('calls')],
    ['lakejoin_function_retries_total', 'Attempts after the first.', each('retries')],
    ['lakejoin_function_failures_total', 'Calls whose last attempt failed.', each('failures')],
    ['lakejoin_function_seconds_total', 'Time spent in calls.', each('seconds')],
  ];
}

/** The label is `name`, since Prometheus gives every series a `job` of its own. */
function jobMetrics({ jobs }: LiveStatus, { duties }: Monitor): Family[] {
  const each = (valueOf: (job: JobStatus) => Value): Sample[] => jobs.map((job) => [{ name: job.name }, valueOf(job)]);
  const attempts = [...(duties.jobs?.activity.attempts ?? [])].flatMap(([name, counts]) =>
    by('outcome', counts, { name }),
  );
  const doneUntil = each((it) => (it.doneUntil === null ? null : Date.parse(it.doneUntil) / 1000));
  return [
    ['lakejoin_job_running', 'Is 1 while an attempt is under way.', each((it) => it.state === 'running')],
    ['lakejoin_job_due_intervals', 'Intervals that have ended, and are yet to be done.', each((it) => it.due)],
    ['lakejoin_job_late_intervals', 'Those of them that are past their SLA.', each((it) => it.late)],
    ['lakejoin_job_failed_intervals', 'Intervals that have failed for good.', each((it) => it.failed)],
    ['lakejoin_job_done_timestamp_seconds', 'The end of the newest interval that is done.', doneUntil],
    [
      'lakejoin_job_last_run_seconds',
      'The time that the last successful attempt took.',
      each((it) => it.runs.find(({ outcome }) => outcome === 'done')?.seconds),
    ],
    ['lakejoin_job_undelivered_alerts', 'Alerts whose delivery has failed so far.', each((it) => it.undeliveredAlerts)],
    ['lakejoin_job_attempts_total', 'Attempts that this process made.', attempts],
  ];
}

/** prom-client's default metrics would sample the event loop a hundred times a second, even on an idle service. */
function processMetrics(): Family[] {
  const { user, system } = process.cpuUsage();
  return [
    ['process_cpu_seconds_total', 'User and system CPU time.', (user + system) / 1e6],
    ['process_resident_memory_bytes', 'Resident memory.', process.memoryUsage.rss()],
    ['process_start_time_seconds', 'When the process started.', Math.round(performance.timeOrigin / 1000)],
  ];
}
