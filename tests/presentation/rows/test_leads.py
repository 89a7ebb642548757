from savedmodel_explorer.model.network.layer import Layer
from savedmodel_explorer.presentation.rows.leads import setting_facts


def test_a_count_of_layers_is_a_setting_but_the_wiring_is_not():
    ends = [["dense", 0, 0]]
    layer = Layer(
        "encoder", settings={"num_layers": 6, "input_layers": ends, "output_layers": ends}
    )
    assert [entry.cells[:2] for entry in setting_facts(layer)] == [("num_layers", "6")]
