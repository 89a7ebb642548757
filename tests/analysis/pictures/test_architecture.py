import json
from xml.etree import ElementTree

import pytest

from savedmodel_explorer.analysis.pictures import layer_diagram, views
from savedmodel_explorer.analysis.pictures.diagram import BoxRole
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.model.refs import ModelRef
from support import FIXTURES, call

NETWORKS = FIXTURES / "networks"


def architecture(path):
    document = open_document(path)
    view = views.view_for(document, ModelRef())
    assert view.title == "Architecture"
    return views.draw(document, view, False, False)[1]


def chain(file, units):
    """It is the config of a Sequential that has a Dense and a Dropout for each size."""
    layers = [{"class_name": "InputLayer", "config": {"name": "x", "batch_shape": [None, 8]}}]
    for n, size in enumerate(units):
        layers.append({"class_name": "Dense", "config": {"name": f"d{n}", "units": size}})
        layers.append({"class_name": "Dropout", "config": {"name": f"r{n}", "rate": 0.1}})
    config = {"class_name": "Sequential", "config": {"name": "m", "layers": layers}}
    file.write_text(json.dumps(config | {"keras_version": "3.5.0"}))
    return file


@pytest.mark.parametrize("network", ["segmenter-keras3", "twins-keras3"])
def test_two_formats_of_one_network_have_the_same_arrows(network):
    def arrows(name):
        return {(a.source, a.target) for a in architecture(NETWORKS / network / name).arrows}

    assert arrows("model.keras") == arrows("model.h5") != set()


def test_repeated_blocks_fold_and_a_short_network_does_not(tmp_path):
    repeated = architecture(chain(tmp_path / "long.json", [8] * 24))
    assert len(repeated.boxes) < 6 and any("24" in box.badge for box in repeated.boxes)
    short = architecture(chain(tmp_path / "short.json", [8, 4]))
    assert [box.title for box in short.boxes].count("Dense") == 2


def test_the_command_writes_a_picture_that_names_the_layers(tmp_path):
    model, file = NETWORKS / "transformer-keras3" / "model.keras", tmp_path / "a.svg"
    assert call("picture", model, "--out", file).status == 0
    assert "embed" in {text.strip() for text in ElementTree.parse(file).getroot().itertext()}
    assert call("picture", model, "--out", file).status == 2


def test_the_ops_that_an_open_layer_has_no_room_for_become_one_box(monkeypatch):
    document = open_document(FIXTURES / "predictions" / "nan-weight" / "export")
    layer = layer_diagram.box_id(("middle",))

    def inside(most):
        monkeypatch.setattr(layer_diagram, "_MOST_OPS", most)
        boxes = layer_diagram.LayerDiagram(document, {layer: 1}, None).diagram().boxes
        return next(box.inside for box in boxes if box.id == layer)

    count = len(inside(100).boxes)
    assert BoxRole.MORE not in [box.role for box in inside(count).boxes]
    cut = inside(count - 1)
    more = cut.boxes[-1]
    assert (more.role, more.title) == (BoxRole.MORE, "1 more")
    assert more.id in [arrow.target for arrow in cut.arrows]
