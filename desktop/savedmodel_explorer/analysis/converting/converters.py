"""Give each converter's verdict on a model, with the call that converts it."""

from collections.abc import Iterable

from savedmodel_explorer.analysis.converting.graphs import graph_conversion
from savedmodel_explorer.analysis.converting.layers import keras_conversion
from savedmodel_explorer.analysis.converting.verdict import Conversion, Converter
from savedmodel_explorer.base.shells import shell_line
from savedmodel_explorer.errors import ExplorerError, wrong_call
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.main_graph import main_flow
from savedmodel_explorer.model.network.cached import network_of

_REORDERS = "TFLite reorders the outputs. Take them by name, from get_signature_runner()."


def _tflite_call(document: Document) -> str:
    path = str(document.location.shown_path)
    lines = ["import tensorflow as tf"]
    if document.has_keras_config:
        lines += ["import keras", f"keras.models.load_model({path!r}).export('exported')"]
        source = "tf.lite.TFLiteConverter.from_saved_model('exported')"
    elif not document.is_saved_model and (flow := main_flow(document)):
        # TFLite knows an op's first output by the name of the op, and refuses the ending ":0".
        inputs = [op_output.name.removesuffix(":0") for op_output in flow.entry.inputs.values()]
        outputs = [op_output.name.removesuffix(":0") for op_output in flow.entry.outputs.values()]
        arguments = ", ".join(map(repr, (path, inputs, outputs)))
        source = f"tf.compat.v1.lite.TFLiteConverter.from_frozen_graph({arguments})"
    else:
        source = f"tf.lite.TFLiteConverter.from_saved_model({path!r})"
    return "\n".join(
        [*lines, f"converter = {source}", "open('model.tflite', 'wb').write(converter.convert())"]
    )


def _onnx_call(document: Document) -> str:
    path = str(document.location.shown_path)
    lines = []
    source = ["--saved-model", path]
    if document.has_keras_config:
        exporting = "import keras, sys; keras.models.load_model(sys.argv[1]).export('exported')"
        lines = [shell_line("python", "-c", exporting, path)]
        source = ["--saved-model", "exported"]
    elif not document.is_saved_model and (flow := main_flow(document)):
        inputs = ",".join(op_output.name for op_output in flow.entry.inputs.values())
        outputs = ",".join(op_output.name for op_output in flow.entry.outputs.values())
        source = ["--graphdef", path, "--inputs", inputs, "--outputs", outputs]
    return "\n".join(
        [*lines, shell_line("python", "-m", "tf2onnx.convert", *source, "--output", "model.onnx")]
    )


def _conversion(document: Document, loads: bool, converter: Converter) -> Conversion:
    if document.has_keras_config and not document.is_architecture_only:
        answer = keras_conversion(document, converter)
    elif document.is_saved_model or document.keeps_weights_as_constants:
        answer = graph_conversion(document, converter)
    else:
        return Conversion(unknown=["this kind of file, which must be exported or frozen first"])
    if not loads:
        answer.unknown.append("a model that does not load")
    if converter == Converter.TFLITE and len(network_of(document).outputs) > 1:
        answer.warnings.append(_REORDERS)
    answer.unknown = list(dict.fromkeys(answer.unknown))
    answer.warnings = list(dict.fromkeys(answer.warnings))
    if not answer.obstacles:
        write_call = _tflite_call if converter == Converter.TFLITE else _onnx_call
        answer.code = write_call(document)
    return answer


def conversions(
    document: Document, loads: bool, names: Iterable[str]
) -> dict[Converter, Conversion]:
    """Give the verdict of each named converter.

    `loads` says whether a check found nothing that keeps Python from loading the model.
    """
    answers = {}
    for name in names:
        if name not in list(Converter):
            raise wrong_call(f"There is no converter {name!r}", f"Use {' or '.join(Converter)}.")
        try:
            answers[Converter(name)] = _conversion(document, loads, Converter(name))
        except ExplorerError as error:
            answers[Converter(name)] = Conversion(
                unknown=[f"what could not be read ({error.brief})"]
            )
    return answers
