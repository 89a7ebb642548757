import pytest

import savedmodel_explorer as explorer
from support import FIXTURES
from support.building import copy_of


@pytest.mark.parametrize("name", ["vectors.tsv", "metadata.tsv"])
def test_the_export_replaces_no_file_that_the_model_links_to(tmp_path, name):
    folder = copy_of("text-keras2", tmp_path, FIXTURES / "values")
    linked = tmp_path / "out" / name
    linked.parent.mkdir()
    linked.write_text("kept")
    (folder / "assets").mkdir(exist_ok=True)
    (folder / "assets/v.txt").symlink_to(linked)
    with pytest.raises(explorer.ExplorerError, match="inside the model"):
        explorer.open(folder).export_embedding(linked.parent, overwrite=True)
    assert list(linked.parent.iterdir()) == [linked] and linked.read_text() == "kept"
