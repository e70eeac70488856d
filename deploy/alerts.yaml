# Prometheus alert rules for lakejoin. docs/monitoring.md explains them.
# A writer and its standbys report on one lake and one slot, so the rules take them together.
groups:
  - name: lakejoin
    rules:
      # The watermark advances on an idle source too. Under load it is up to two checkpoints old.
      - alert: LakejoinStale
        expr: >
          min by (job, namespace, pipeline) (lakejoin_lag_seconds)
            > 300 + 2 * max by (job, namespace, pipeline) (lakejoin_checkpoint_interval_seconds)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The lake of {{ $labels.pipeline }} is {{ $value | humanizeDuration }} behind Postgres.
          description: Run `lakejoin status`, which says what holds it up.

      - alert: LakejoinBlocked
        expr: max by (job, namespace, pipeline) (lakejoin_blocked) == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: A row or a message blocks {{ $labels.pipeline }}.
          description: The status page has the remedy, and the log names the row's key or the message's offset.

      # This also covers a first load that never ends, which has no watermark to be stale.
      - alert: LakejoinRetrying
        expr: sum by (job, namespace, pipeline) (increase(lakejoin_failures_total{kind="unavailable"}[10m])) > 2
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The pipeline {{ $labels.pipeline }} keeps failing to use Postgres, storage or its disk.
          description: The status page has the cause and its remedy.

      # Set the bound by the free disk of your Postgres.
      - alert: LakejoinRetainedWal
        expr: max by (job, namespace, pipeline) (lakejoin_slot_retained_bytes) > 10e9
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Postgres keeps {{ $value | humanize }}B of WAL for {{ $labels.pipeline }}.
          description: Get the pipeline going, or end the oldest open transaction. To give the WAL up, run `lakejoin teardown`.

      - alert: LakejoinSlotNearLimit
        expr: >
          max by (job, namespace, pipeline)
            (lakejoin_slot_retained_bytes / (lakejoin_slot_retained_bytes + lakejoin_slot_safe_bytes)) > 0.8
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The slot of {{ $labels.pipeline }} has used {{ $value | humanizePercentage }} of max_slot_wal_keep_size.
          description: Past the limit, Postgres invalidates the slot, and lakejoin must copy the tables again.

      # Each process has its own disk, and a standby will need it.
      - alert: LakejoinDiskLow
        expr: lakejoin_state_disk_free_bytes / lakejoin_state_disk_size_bytes < 0.15
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The state disk of {{ $labels.instance }} has {{ $value | humanizePercentage }} free.
          description: Enlarge it. When it is full, the pipeline waits and Postgres keeps the WAL.

      - alert: LakejoinCatalogFailing
        expr: max by (job, namespace, pipeline) (lakejoin_catalog_failing) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The catalog of {{ $labels.pipeline }} is behind the lake.
          description: Engines that use it miss new partitions and columns. The status page has the remedy.

      # No other rule can fire once every process has gone. This one ends after a day.
      - alert: LakejoinDown
        expr: >
          max by (job, namespace, pipeline) (max_over_time(lakejoin_checkpoint_interval_seconds[1d]))
            unless max by (job, namespace, pipeline) (lakejoin_checkpoint_interval_seconds)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No process of {{ $labels.pipeline }} answers.
          description: Postgres keeps WAL until it runs again. `lakejoin status` says why it stopped.

  - name: lakejoin-kafka
    rules:
      # Each process reports on its own partitions.
      - alert: LakejoinStreamStalled
        expr: lakejoin_stream_lag_messages > 0 and increase(lakejoin_stream_commits_total[5m]) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The stream {{ $labels.stream }} of {{ $labels.pipeline }} has messages to read, and commits none.
          description: The status page has the cause, or shows a function whose calls do not return.

      - alert: LakejoinStreamRetrying
        expr: sum by (job, namespace, pipeline, stream) (increase(lakejoin_stream_failures_total[10m])) > 2
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The stream {{ $labels.stream }} of {{ $labels.pipeline }} keeps failing.
          description: The status page has the cause and its remedy.

      - alert: LakejoinDeadLetters
        expr: sum by (job, namespace, pipeline, stream) (increase(lakejoin_stream_dead_letters_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: The stream {{ $labels.stream }} of {{ $labels.pipeline }} has set messages aside.
          description: The headers of the messages in its dead-letter topic give the reasons.

      - alert: LakejoinTopicTableStale
        expr: >
          min by (job, namespace, pipeline, table) (lakejoin_table_lag_seconds) > on (job, namespace, pipeline) group_left
            300 + 2 * max by (job, namespace, pipeline) (lakejoin_checkpoint_interval_seconds)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The table {{ $labels.table }} of {{ $labels.pipeline }} is {{ $value | humanizeDuration }} behind its topic.
          description: Run `lakejoin status`, which says what holds it up.

  # A job's name is in the label `name`, since `job` is Prometheus's own.
  - name: lakejoin-jobs
    rules:
      - alert: LakejoinJobFailed
        expr: max by (job, namespace, pipeline, name) (lakejoin_job_failed_intervals) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The job {{ $labels.name }} of {{ $labels.pipeline }} has failed after its last retry.
          description: The status page has the cause. Edit the job, or run `lakejoin backfill`.

      - alert: LakejoinJobLate
        expr: max by (job, namespace, pipeline, name) (lakejoin_job_late_intervals) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The job {{ $labels.name }} of {{ $labels.pipeline }} has missed its SLA.
          description: Run `lakejoin status`, which says what it waits for.

      - alert: LakejoinAlertUndelivered
        expr: max by (job, namespace, pipeline) (lakejoin_job_undelivered_alerts) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The pipeline {{ $labels.pipeline }} cannot deliver an alert about a job.
          description: The log says why the webhook or the mail server does not take it.
