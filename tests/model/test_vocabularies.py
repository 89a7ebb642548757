"""A token gets the id that the model computes, wherever its vocabulary is kept."""

import numpy as np
import pytest

import savedmodel_explorer as explorer
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.model.vocabularies.listing import vocabularies_of
from support import FIXTURES, MADE, ask, call
from support.building import copy_of, editing_function

TEXT = FIXTURES / "values" / "text-keras3"


def pairs(path):
    return [
        dict(zip(v.tokens.texts, v.tokens.ids, strict=True))
        for v in vocabularies_of(open_document(path))
    ]


def test_a_model_and_its_export_agree_on_every_id():
    ((stored,), (exported,)) = pairs(TEXT / "model.keras"), pairs(TEXT / "export")
    assert stored.pop("[UNK]") == 1 and stored == exported and stored[""] == 0
    assert ask("vocabulary", TEXT / "export")["vocabularies"][0]["unknown_id"] == 1


def test_an_asset_is_read_with_its_offset_and_an_inverse_table_too():
    classes, words = pairs(MADE / "text-lookup")
    lines = (MADE / "text-lookup/assets/words.txt").read_text().split()
    assert [words[line] for line in lines] == list(range(2, 2 + len(lines)))
    assert list(classes) == (MADE / "text-lookup/assets/classes.txt").read_text().split()


def test_a_checkpointed_table_is_a_vocabulary_and_counts_are_not():
    assert len(pairs(FIXTURES / "verdicts/match-table-dtype/saved/c")) == 1
    assert [len(table) for table in pairs(FIXTURES / "verdicts/check-ok-mutable-tables/m")] == [
        1,
        1,
    ]
    assert len(pairs(FIXTURES / "values/text-keras2")) == 1


def test_a_refused_vocabulary_has_no_size():
    answer = call("vocabulary", FIXTURES / "verdicts/check-vocab-duplicate/m", "--json")
    assert answer.status == 1 and answer.json["vocabularies"][0]["size"] is None


def test_the_neighbours_are_the_nearest_rows_by_cosine():
    model = explorer.open(TEXT / "model.keras")
    rows = model.tensor("embed/embeddings")
    units = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    (match,) = model.vocabulary("film", nearest=3)["matches"]
    assert [near["id"] for near in match["neighbours"]] == list(np.argsort(-units @ units[4])[1:4])


def test_the_projector_gets_one_line_for_each_row(tmp_path):
    model = explorer.open(TEXT / "model.keras")
    model.export_embedding(tmp_path / "out")
    vectors = np.loadtxt(tmp_path / "out/vectors.tsv", np.float32)
    assert (vectors == model.tensor("embed/embeddings")).all()
    labels = (tmp_path / "out/metadata.tsv").read_text("utf-8").splitlines()
    assert (len(labels), labels[0], labels[7]) == (8, "[0]", "café")


@pytest.mark.parametrize(("token", "ids"), [("WAS!", [3]), ("was", []), ("Unheard", [])])
def test_the_cleaned_form_of_an_absent_token_is_offered(token, ids):
    answer = ask("vocabulary", FIXTURES / "values/text-keras3/model.keras", "--find", token)
    assert [match["id"] for match in answer["similar"]] == ids


def test_the_deleted_key_of_a_dense_table_is_no_token(tmp_path):
    model = copy_of("m", tmp_path, FIXTURES / "verdicts/check-ok-mutable-tables")
    # The one stored key becomes the deleted key, as if it marked a removal.
    with editing_function(model, "__inference__creator_3360") as function:
        (deleted_key,) = (op for op in function.node_def if op.name == "deleted_key")
        deleted_key.attr["value"].tensor.string_val[0] = b"a"
    assert sorted(pairs(model), key=len) == [{}, {"a": 0}]
