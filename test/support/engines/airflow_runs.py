import sys
from datetime import datetime

from airflow.dag_processing.dagbag import DagBag
from airflow.utils import db
from protocol import serve

db.initdb()
bag = DagBag(sys.argv[1])


def load():
    dags = {name: {task.task_id: sorted(task.downstream_task_ids) for task in dag.tasks} for name, dag in bag.dags.items()}
    return {"errors": bag.import_errors, "dags": dags}


def poke(dag, task, start):
    """Whether a sensor would let a run go on. A whole run would wait for it."""
    from airflow.sdk.execution_time.context import set_current_context

    with set_current_context({"data_interval_start": datetime.fromisoformat(start)}):
        return bag.dags[dag].get_task(task).python_callable()


def run(dag, after, conf):
    when = datetime.fromisoformat(after)
    result = bag.dags[dag].test(run_after=when, logical_date=when, run_conf=conf)
    return {task.task_id: task.state for task in result.get_task_instances()}


serve(load, poke, run)
