-- A preview's links carry a tag such as pv3t: its version, and t on a touch screen.
select regexp_extract(analytics['via'], '^pv(\d+)', 1)::integer as preview_version,
       if(analytics['via'] like '%t', 'touch', 'pointer') as device,
       referer_host,
       geo['country'] as country,
       sum(view_count) as page_views
from $source_table
where year = $year and month = $month and day = $day
  and is_page_view
  and agent_type = 'user'
  and http_status in (200, 304)
  and regexp_matches(analytics['via'], '^pv\d+t?$')
group by all
