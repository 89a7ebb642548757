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


@pytest.fixture(scope="session")
def qapp_cls():
    from savedmodel_explorer.gui.app import Application

    return Application
