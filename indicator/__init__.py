"""A co-occurrence recommender: train on full history, query with the latest n actions.

Names load on first use, so a process that only queries Solr imports no numba or Arrow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from indicator.errors import IndicatorError, UnavailableError

if TYPE_CHECKING:
    from indicator.evaluation.evaluate import evaluate as evaluate
    from indicator.evaluation.live.report import experiment_report as experiment_report
    from indicator.evaluation.live.running import start_experiment as start_experiment
    from indicator.evaluation.live.running import stop_experiment as stop_experiment
    from indicator.evaluation.tuning import tune as tune
    from indicator.model.model import Model as Model
    from indicator.reading.log import read_events as read_events
    from indicator.recommender import Recommender as Recommender
    from indicator.serving.hits import Hit as Hit
    from indicator.settings import Settings as Settings
    from indicator.targets.generations import rollback as rollback
    from indicator.targets.generations import status as status
    from indicator.targets.histories.event import Event as Event
    from indicator.workflows.backup import backup as backup
    from indicator.workflows.backup import restore as restore
    from indicator.workflows.batch import batch as batch
    from indicator.workflows.export import export as export
    from indicator.workflows.recorded import recorded as recorded
    from indicator.workflows.train import publish as publish
    from indicator.workflows.train import train as train

_HOMES = {
    "Event": "targets.histories.event",
    "Hit": "serving.hits",
    "Model": "model.model",
    "Recommender": "recommender",
    "Settings": "settings",
    "backup": "workflows.backup",
    "batch": "workflows.batch",
    "evaluate": "evaluation.evaluate",
    "experiment_report": "evaluation.live.report",
    "export": "workflows.export",
    "publish": "workflows.train",
    "read_events": "reading.log",
    "recorded": "workflows.recorded",
    "restore": "workflows.backup",
    "rollback": "targets.generations",
    "start_experiment": "evaluation.live.running",
    "status": "targets.generations",
    "stop_experiment": "evaluation.live.running",
    "train": "workflows.train",
    "tune": "evaluation.tuning",
}
__all__ = ["IndicatorError", "UnavailableError"]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'indicator' has no attribute {name!r}")
    return getattr(import_module(f"indicator.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
