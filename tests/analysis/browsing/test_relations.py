from savedmodel_explorer.analysis.browsing.relations import source_lines
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.model.refs import OpRef
from support import MADE


def test_only_an_op_with_a_trace_has_source_lines():
    document = open_document(MADE / "debug-info")
    assert source_lines(document, OpRef("", "head/bias")) == []
    ids = document.debug_info.name_to_trace_id
    name, _, function = next(key for key in ids if ids[key] == 0).partition("@")
    assert any("modules.py:16" in line for line in source_lines(document, OpRef(function, name)))
