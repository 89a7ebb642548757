import base64

import numpy as np
import pytest

from savedmodel_explorer.analysis.restore.explain import explain
from savedmodel_explorer.analysis.restore.outcome import Outcome, ValuePair
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.presentation.answers.match import outcome_json
from savedmodel_explorer.schema import messages
from support import MADE, RECORDED, ask, json_lines
from support.building import GRAPH_KEY, write_checkpoint, write_objects

RESTORES = json_lines(RECORDED / "restores.jsonl.gz")


def recorded(record, side, folder):
    for suffix, content in record[side].items():
        (folder / f"{side}{suffix}").write_bytes(base64.b64decode(content))
    return open_document(folder / side)


def test_match_agrees_with_tensorflow(tmp_path):
    assert len({str(record["says"]) for record in RESTORES}) >= 4 and len(RESTORES) >= 200
    wrong = []
    for record in RESTORES:
        got = outcome_json(
            explain(*(recorded(record, side, tmp_path) for side in ("saved", "target")))
        )
        wrong += [record["seed"]] * ({name: got[name] for name in record["says"]} != record["says"])
    assert wrong == []


@pytest.mark.parametrize(
    ("edges", "hint"),
    [
        ([{"model": 1}, {"net": 2}, {"w": 3}, {}], "tf.train.Checkpoint(program.model)"),
        ([{"body": 1}, {"w": 3}, {}, {}], "tf.train.Checkpoint(net=program.body)"),
        ([{"net": 1}, {}], "deferred"),
    ],
)
def test_hints_name_the_likely_cause(edges, hint, tmp_path):
    saved = write_objects(tmp_path / "a", [{"net": 1}, {"w": 2}, {}], {2: [1]})
    assert hint in str(ask("match", saved, write_objects(tmp_path / "b", edges, {3: [1]}))["hints"])


def test_name_based_checkpoints_match_by_name(tmp_path):
    saved = write_checkpoint(tmp_path / "a", {"w": np.ones(2), "w/Adam": np.ones(2)})
    answer = ask("match", saved, write_checkpoint(tmp_path / "b", {"w": np.ones(2)}))
    assert answer["matched_by"] == "name" and "only about training state" in answer["summary"]


def test_weights_saved_by_keras_need_not_hold_what_its_export_adds(tmp_path):
    outcome = explain(open_document(MADE / "guide-list-dict"), open_document(MADE / "keras2-tf215"))
    assert outcome.initial and not any("keras_api" in item.live_path for item in outcome.initial)


def holding_state(prefix, attribute):
    """Write a checkpoint whose one object saves a value under this attribute's name."""
    graph = messages.TrackableObjectGraph()
    graph.nodes.add().children.add(local_name="x", node_id=1)
    key = f"x/.ATTRIBUTES/{attribute}"
    graph.nodes.add().attributes.add(name=attribute, checkpoint_key=key)
    return write_checkpoint(prefix, {key: b"state", GRAPH_KEY: graph.SerializeToString()})


@pytest.mark.parametrize(
    ("saved", "live", "raises"),
    [
        ("VARIABLE_VALUE", "ITERATOR_STATE", True),
        ("ITERATOR_STATE", "VARIABLE_VALUE", True),
        ("py_state", "VARIABLE_VALUE", True),
        ("py_state", "ITERATOR_STATE", True),
        ("ITERATOR_STATE", "py_state", True),
        ("VARIABLE_VALUE", "py_state", False),
        ("ITERATOR_STATE", "ITERATOR_STATE", False),
    ],
)
def test_an_object_of_another_kind_makes_the_restore_raise(saved, live, raises, tmp_path):
    answer = ask("match", holding_state(tmp_path / "a", saved), holding_state(tmp_path / "b", live))
    assert answer["summary"].startswith("The restore fails") == raises


@pytest.mark.parametrize(("count", "words"), [(1, "1 weight lands in"), (2, "2 weights land in")])
def test_the_verb_agrees_with_the_count_of_misplaced_weights(count, words):
    assert words in Outcome(None, None, swapped=[ValuePair()] * count).verdict
