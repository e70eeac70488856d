"""Waits for a day's web requests, then has lakejoin replace that day's partition of `preview_stats`."""

import os
import subprocess
from datetime import datetime, timedelta, timezone

from airflow.sdk import CronDataIntervalTimetable, Param, dag, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException

CONFIG = os.environ.get("LAKEJOIN_CONFIG", "/etc/lakejoin/lakejoin.yaml")
INPUT = "webrequest"
JOB = "preview_stats_daily"

WRONG_CONFIG = 2


def lakejoin(*args: str) -> int:
    """Gives the exit code. The arguments go as a list, so no shell ever reads them."""
    result = subprocess.run(
        ["lakejoin", f"--config={CONFIG}", *args], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    print(result.stdout)
    if result.returncode == WRONG_CONFIG:
        raise AirflowFailException("lakejoin refused the config or the parameters, which no retry can cure.")
    return result.returncode


def day_of_run():
    context = get_current_context()
    # A run that was triggered without a logical date has no interval.
    start = context.get("data_interval_start") or context["dag_run"].run_after - timedelta(days=1)
    return start.astimezone(timezone.utc).date()


@dag(
    # Unlike a bare "@daily", this runs each day once it has ended.
    schedule=CronDataIntervalTimetable("@daily", timezone="UTC"),
    start_date=datetime(2026, 5, 28, tzinfo=timezone.utc),
    catchup=True,
    max_active_runs=1,
    params={
        "set": Param(
            {},
            type="object",
            additionalProperties={"type": "string"},
            description="Overrides of the job's parameters, such as destination_table.",
        )
    },
    doc_md=__doc__,
)
def preview_stats():
    # Each poke looks once, and the worker is free in between.
    @task.sensor(mode="reschedule", poke_interval=timedelta(minutes=5), timeout=timedelta(hours=24))
    def wait_for_requests() -> bool:
        day = day_of_run()
        return lakejoin("wait", INPUT, f"--from={day}", f"--until={day + timedelta(days=1)}", "--timeout=0s") == 0

    @task(retries=3, retry_delay=timedelta(minutes=1), execution_timeout=timedelta(hours=6))
    def compute():
        overrides = [f"--set={name}={value}" for name, value in get_current_context()["params"]["set"].items()]
        if lakejoin("backfill", JOB, f"--from={day_of_run()}", *overrides) != 0:
            raise RuntimeError("lakejoin backfill failed. Its cause and remedy are in the log above.")

    wait_for_requests() >> compute()


preview_stats()
