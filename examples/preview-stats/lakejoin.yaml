# yaml-language-server: $schema=../../lakejoin.schema.json
name: previews

storage:
  url: ./lake

datasets:
  webrequest:
    url: ./raw/webrequest
    partitioning: '@hourly'
    where: { webrequest_source: text }

jobs:
  preview_stats_daily:
    doc: Page views that came from a link preview on another site, by day.
    schedule: '@daily'
    start: 2026-05-28
    sla: 6h
    wait_for: [webrequest]
    params: { source_table: webrequest, destination_table: preview_stats }
    file: sql/preview_stats.sql
    into: $destination_table
    partition_by: [year, month, day]
