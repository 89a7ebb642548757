import shutil

from savedmodel_explorer.analysis.calls import run
from savedmodel_explorer.gui.dialogs.run import RunDialog
from savedmodel_explorer.shells import IS_POWERSHELL
from support import FAULTY, MADE
from support.building import copy_of
from support.driving import rows


def test_a_request_is_shown_with_its_features(user):
    user.open(MADE / "example-input")
    panel = user.panel("Request")
    assert panel.code.toPlainText().startswith("$body" if IS_POWERSHELL else "curl")
    assert ["size", "float32[3]", "required"] in rows(panel.features.model())


def test_run_asks_first_and_names_the_risk(user, tmp_path):
    page = user.open(FAULTY / "file-io-op")
    user.choose("run")
    dialog = page.findChild(RunDialog)
    assert "WriteFile" in dialog.risks.text() and not dialog.outcome.text()
    field = dialog.fields["features"]
    assert field.visibleRegion().boundingRect().height() == field.height() > 10
    dialog.python.setText(str(tmp_path / "python"))
    dialog.start.click()
    user.wait()
    assert "pip install tensorflow" in dialog.failure.toPlainText()
    dialog.close()


def test_run_refuses_a_model_that_changed_after_its_risks_were_shown(user, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "find_python", lambda *_: "never started")
    page = user.open(model := copy_of("debug-info", tmp_path))
    user.choose("run")
    shutil.copy(FAULTY / "file-io-op" / "saved_model.pb", model)
    dialog = page.findChild(RunDialog)
    dialog.start.click()
    user.wait()
    assert "changed after it was opened" in dialog.outcome.text()
    dialog.close()
