-- The query of examples/preview-stats, in Spark's dialect.
select cast(regexp_extract(analytics['via'], r'^pv(\d+)', 1) as int) as preview_version,
       if(analytics['via'] like '%t', 'touch', 'pointer') as device,
       referer_host,
       geo['country'] as country,
       sum(view_count) as page_views
from $source_table
where year = $year and month = $month and day = $day
  and is_page_view
  and agent_type = 'user'
  and http_status in (200, 304)
  and analytics['via'] rlike r'^pv\d+t?$'
group by all
