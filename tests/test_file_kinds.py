"""Code above `model/` asks what a document has. Only the modules listed here ask what it is."""

import re

from support import ROOT

PACKAGE = ROOT / "desktop" / "savedmodel_explorer"
LOWER_LAYERS = ("model", "locating", "formats", "schema")
KIND_TEST = re.compile(
    r"ModelKind\.|is_saved_model|isinstance\([^)]*Objects|\.keras_file\b(?! imp)"
)
ABOUT_ONE_FORMAT = {
    "analysis/checks/keras_files.py",
    "analysis/checks/keras_weights.py",
    "analysis/checks/runner.py",
    "analysis/checks/runtime.py",
    "analysis/checks/validity.py",
    "analysis/converting/converters.py",
    "analysis/diff/pairing.py",
    "analysis/explaining/converter_rules.py",
    "analysis/explaining/facts.py",
    "analysis/explaining/keras_rules.py",
    "analysis/explaining/loading_rules.py",
    "analysis/folders/checking.py",
    "analysis/folders/contents.py",
    "analysis/keras_releases/refusals.py",
    "analysis/loaders/keras_loading.py",
    "analysis/loaders/loaders.py",
    "analysis/restore/keras_groups.py",
    "analysis/restore/load_weights.py",
    "analysis/safety/config_risks.py",
    "analysis/safety/scan.py",
    "analysis/sizes/breakdown.py",
    "analysis/training/run.py",
    "editing/checkpoints.py",
    "editing/copying.py",
    "editing/draft.py",
    "editing/input_shapes.py",
    "editing/keras_cutting.py",
    "editing/keras_files.py",
    "editing/rebuilding/rebuild.py",
    "editing/repairs.py",
    "editing/saving.py",
    "gui/pages/collection.py",
}


def test_only_code_about_one_format_asks_for_the_kind_of_file():
    files = {file.relative_to(PACKAGE).as_posix(): file for file in PACKAGE.rglob("*.py")}
    asking = {
        name
        for name, file in files.items()
        if not name.startswith(LOWER_LAYERS) and KIND_TEST.search(file.read_text("utf-8"))
    }
    assert asking == ABOUT_ONE_FORMAT
