import os

import pytest
from hypothesis import HealthCheck, settings

os.environ["QT_QPA_PLATFORM"] = os.environ.get("TEST_QT_PLATFORM", "offscreen")
os.environ["SAVEDMODEL_EXPLORER_DEBUG"] = "1"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_settings(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("settings")
    monkeypatch.setenv("SAVEDMODEL_EXPLORER_HOME", str(folder))
    return folder


@pytest.fixture
def in_this_process(monkeypatch):
    """Do a worker's work here, which saves starting Python for each of many small models."""
    from savedmodel_explorer.analysis.predicting.computing import compute_prediction
    from savedmodel_explorer.analysis.predicting.confirming import compare_copy
    from savedmodel_explorer.analysis.tokens.splitting import split_in_graph
    from savedmodel_explorer.base import child_calls

    work = {call.__name__: call for call in (compute_prediction, compare_copy, split_in_graph)}
    monkeypatch.setattr(child_calls, "ask_within", lambda name, question, _: work[name](question))
    monkeypatch.setattr(child_calls, "ask", lambda short_work, question, _: short_work(question))


@pytest.fixture(scope="session")
def qapp_cls():
    from savedmodel_explorer.gui.shell import Application

    return Application


@pytest.fixture(scope="session")
def qapp(qapp):
    from savedmodel_explorer.gui.app import take_over

    take_over(qapp)
    return qapp
