"""Write text that calls a signature, with every name quoted for its language."""

import json
from collections.abc import Callable
from typing import Any

from savedmodel_explorer.analysis.calls.rest import (
    MOST_INLINE_ELEMENTS,
    Rest,
    is_large,
    json_element,
    rest_request,
    served_as,
    value_note,
)
from savedmodel_explorer.analysis.calls.sample import Call, SampleInput
from savedmodel_explorer.analysis.loaders.python_loading import (
    foreign_types,
    package_of,
    why_only_a_session,
)
from savedmodel_explorer.base.shells import IS_POWERSHELL, powershell_word, shell_word
from savedmodel_explorer.base.text import printable
from savedmodel_explorer.formats import files, sniff
from savedmodel_explorer.model.examples import Feature
from savedmodel_explorer.model.ops.devices import is_foreign
from savedmodel_explorer.model.signatures import Encoding
from savedmodel_explorer.schema import dtypes

_NEEDS_KERAS_2 = "# Its optimizer needs Keras 2. From TensorFlow 2.16 on: pip install tf_keras"
_MOST_LITERAL_ELEMENTS = 256
"""A larger input goes to saved_model_cli as a .npy file."""
_MOST_SPELLED_ELEMENTS = 64
"""A larger REST body is built by a script."""
_MOST_REPEATS_SPELLED = 4
"""A longer list of equal values is written as [value] * count."""
_NUMPY_TYPES = {"bool", "float16", "float32", "float64", "complex64", "complex128"}
_NUMPY_TYPES |= {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}


def _values_code(sample: SampleInput) -> str:
    """Write Python for the list that a sample's `values` stand for, or "" if it has none."""
    if not sample.values:
        return ""
    repeats = sample.size - len(sample.values)
    if repeats <= _MOST_REPEATS_SPELLED:
        return str(sample.all_values())
    return f"{sample.values} + [{sample.values[-1]}] * {repeats}"


def _script_for_body(call: Call, layout: str) -> str:
    """Write Python that prints a REST body which is too large to spell out."""
    is_rows = layout == "instances"

    def column(sample: SampleInput) -> str:
        shape = sample.shape[1:] if is_rows else sample.shape
        filled = f"np.full({shape}, {json_element(sample)!r}).tolist()"
        # A call with `values` is never sent in rows, so they need no cutting to one row.
        return f"{sample.key!r}: {_values_code(sample) or filled}"

    pairs = ", ".join(map(column, call.inputs))
    if is_rows:
        batch_size = call.inputs[0].shape[0]
        data = f"[{{{pairs}}}] * {batch_size}"
    else:
        data = f"{{{pairs}}}"
    body = f"{{'signature_name': {call.signature.key!r}, {layout!r}: {data}}}"
    return f"import json\nimport numpy as np\nprint(json.dumps({body}))"


def _is_spelled_out(call: Call, request: Rest) -> bool:
    # A body of examples holds one record's features, whatever the sizes of the inputs are.
    return request.layout == "examples" or not is_large(call.inputs, _MOST_SPELLED_ELEMENTS)


def curl(call: Call) -> str:
    """Write a shell command that posts the sample REST request."""
    request = rest_request(call)
    post = f"curl -X POST {shell_word(request.url)} \\\n  -H 'Content-Type: application/json' \\\n"
    if _is_spelled_out(call, request):
        return f"{post}  -d {shell_word(json.dumps(request.body))}"
    # The script cannot end the here-document: repr leaves no line break in a name.
    return f"python3 - <<'EOF' |\n{_script_for_body(call, request.layout)}\nEOF\n{post}  -d @-"


def powershell(call: Call) -> str:
    """Write PowerShell that posts the sample REST request."""
    request = rest_request(call)
    if _is_spelled_out(call, request):
        body = powershell_word(json.dumps(request.body))
    else:
        # A pipe carries only ASCII in older PowerShell, and Python reads the escapes.
        script = _script_for_body(call, request.layout).encode("ascii", "backslashreplace").decode()
        body = f"{powershell_word(script)} | python -"
    post = f"Invoke-RestMethod -Method Post -Uri {powershell_word(request.url)} `\n"
    return f"$body = {body}\n{post}  -ContentType 'application/json' -Body $body"


def _feature_line(slot: str, feature: Feature) -> str:
    kind = {"string": "bytes", "int64": "int64"}.get(feature.dtype, "float")
    return f"{slot}.{kind}_list.value.extend({_short_list(feature.sample)})"


def _name_variable(call: Call, sample: SampleInput, stem: str) -> str:
    """Name the variable for a record or an image: STEM for the first, then STEM_2 and so on."""
    # Only records and images have `text`, and each of the two kinds is numbered by itself.
    alike = [
        other
        for other in call.inputs
        if bool(other.examples) == bool(sample.examples) and other.text
    ]
    for number, other in enumerate(alike, 1):
        if other is sample and number > 1:
            return f"{stem}_{number}"
    return stem


def _preparing_lines(call: Call) -> list[str]:
    """Write the Python that builds a call's records and images, and any notes on other inputs."""
    lines = []
    for sample in call.inputs:
        if records := sample.examples:
            name = _name_variable(call, sample, "example")
            if records.is_sequence:
                kind, part = "SequenceExample", "context"
            else:
                kind, part = "Example", "features"
            lines += [f"{name} = tf.train.{kind}()", f"features = {name}.{part}.feature"]
            for key, feature in records.features.items():
                lines.append(_feature_line(f"features[{key!r}]", feature))
            for key, feature in records.sequences.items():
                slot = f"{name}.feature_lists.feature_list[{key!r}].feature.add()"
                lines.append(_feature_line(slot, feature))
        elif sample.role.is_image:
            name = _name_variable(call, sample, "image")
            lines.append(f"# For a picture of yours: {name} = tf.io.read_file('picture.jpg')")
            lines.append(f"{name} = tf.io.encode_jpeg(tf.zeros([32, 32, 3], tf.uint8))")
            if sample.role.is_base64:
                lines.append(f"{name} = tf.io.encode_base64({name})")
        elif note := value_note(sample):
            lines.append(f"# {printable(note)}")
    return [*lines, ""] if lines else []


def _short_list(values: list[Any]) -> str:
    def literal(value: Any) -> str:
        return f"float('{value}')" if repr(value) in ("nan", "inf", "-inf") else repr(value)

    if len(values) > _MOST_REPEATS_SPELLED and len(set(values)) == 1:
        return f"[{literal(values[0])}] * {len(values)}"
    return f"[{', '.join(map(literal, values))}]"


def _tensor_code(call: Call, sample: SampleInput) -> str:
    if sample.examples:
        record = f"{_name_variable(call, sample, 'example')}.SerializeToString()"
        return f"tf.fill({list(sample.shape)}, {record})"
    if sample.role.is_image:
        return f"tf.fill({list(sample.shape)}, {_name_variable(call, sample, 'image')})"
    if sample.values:
        return f"tf.constant({_values_code(sample)}, tf.{sample.dtype})"
    return f"tf.{'ones' if sample.fill else 'zeros'}({list(sample.shape)}, tf.{sample.dtype})"


def _grpc_input(call: Call, sample: SampleInput) -> str:
    tensor = f"tf.make_tensor_proto({_tensor_code(call, sample)})"
    return f"request.inputs[{sample.key!r}].CopyFrom({tensor})"


def grpc(call: Call) -> str:
    """Write a Python client that sends the sample to a server over gRPC."""
    name, version = served_as(call.document)
    version_lines = [] if version is None else [f"request.model_spec.version.value = {version}"]
    lines = [
        "import grpc",
        "import tensorflow as tf",
        "from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc",
        "",
        *_preparing_lines(call),
        "request = predict_pb2.PredictRequest()",
        f"request.model_spec.name = {name!r}",
        *version_lines,
        f"request.model_spec.signature_name = {call.signature.key!r}",
        *(_grpc_input(call, sample) for sample in call.inputs),
        "",
        "# Without this option, a response over 4 MiB is refused.",
        "options = [('grpc.max_receive_message_length', -1)]",
        "with grpc.insecure_channel('localhost:8500', options) as channel:",
        "    stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)",
        "    response = stub.Predict(request, timeout=30)",
        "outputs = {key: tf.make_ndarray(value) for key, value in response.outputs.items()}",
        "print(outputs)",
    ]
    return "\n".join(lines)


def _locate_on_disk(call: Call) -> tuple[str, list[str]]:
    """Return the model's folder, and any lines of Python that must first unpack it there."""
    where = call.document.location
    if not where.unpacked:
        return str(where.path), []
    archive, inside = where.unpacked.archive, where.path.relative_to(where.unpacked.folder)
    if archive != where.unpacked.outermost:
        advice = f"# First unpack {str(archive)!r}, an archive in an archive, into 'unpacked'."
        return str("unpacked" / inside), [advice]
    kind = "zip" if sniff.kind_of_head(files.head_or_nothing(archive)) == "zip" else "tar"
    # Making the folder fails if it exists, so unpacking replaces no file.
    unpack = "import os, shutil; os.mkdir('unpacked'); "
    unpack += f"shutil.unpack_archive({str(archive)!r}, 'unpacked', {kind!r})"
    return str("unpacked" / inside), [unpack]


def _python_in_a_session(call: Call, why: str) -> str:
    folder, unpack = _locate_on_disk(call)
    signature = call.signature
    feeds = {signature.inputs[sample.key].name: sample for sample in call.inputs}
    # An output that is made of several tensors has no name, so each of its parts is fetched.
    fetches = {key: port.name or port.tensor_names for key, port in signature.outputs.items()}
    lines = [
        "import tensorflow.compat.v1 as tf",
        "",
        *_preparing_lines(call),
        *unpack,
        "inputs = {",
        *(f"    {name!r}: {_tensor_code(call, sample)}.numpy()," for name, sample in feeds.items()),
        "}",
        f"# Only a session loads it, since {printable(why)}.",
        "with tf.Session(graph=tf.Graph()) as session:",
        f"    tf.saved_model.load(session, {call.document.tags!r}, {folder!r}, clear_devices=True)",
        f"    outputs = session.run({fetches!r}, inputs)",
        "print(outputs)",
    ]
    return "\n".join(lines)


def python(call: Call) -> str:
    """Write Python that loads the model and calls the signature, in a session if it must."""
    if why := why_only_a_session(call.document):
        return _python_in_a_session(call, why)
    document = call.document
    folder, unpack = _locate_on_disk(call)
    # Only the loader for a session can clear the devices of a TensorFlow 1 graph.
    if document.meta and not document.objects.stored:
        devices = {op.device for op in document.meta.graph_def.node}
        if any(is_foreign(device, in_function=False) for device in devices):
            return _python_in_a_session(call, "its ops are pinned to other devices")
    values = {sample.key: _tensor_code(call, sample) for sample in call.inputs}
    for key, port in call.signature.inputs.items():
        if port.encoding == Encoding.SPARSE:
            # The sample has no elements. An unknown rank, or an unknown or zero size, becomes 1.
            shape = [size or 1 for size in port.shape or (1,)]
            parts = {
                "indices": f"tf.zeros([0, {len(shape)}], tf.int64)",
                "values": f"tf.zeros([0], tf.{dtypes.base_dtype(port.dtype)})",
                "dense_shape": f"tf.constant({shape}, tf.int64)",
            }
            # A loaded signature takes a sparse input as three dense arguments.
            values |= {f"{key}_{part}": code for part, code in parts.items()}
    # Importing a package registers its types. The package of an unknown type is "".
    packages = set(map(package_of, foreign_types(document))) - {""}
    # Only a choice among meta graphs needs tags.
    tags = f", tags={document.tags!r}" if len(document.model.meta_graphs) > 1 else ""
    # Without Keras 2, loading an optimizer's slot variables fails for lack of `add_slot`.
    keras_note = [_NEEDS_KERAS_2] if document.objects.slots else []
    lines = [
        "import tensorflow as tf",
        "",
        *_preparing_lines(call),
        *unpack,
        *(f"import {name}" for name in sorted(packages)),
        *keras_note,
        f"model = tf.saved_model.load({folder!r}{tags})",
        "inputs = {",
        *(f"    {key!r}: {code}," for key, code in values.items()),
        "}",
        f"outputs = model.signatures[{call.signature.key!r}](**inputs)",
        "print(outputs)",
    ]
    return "\n".join(lines)


def _literal(sample: SampleInput) -> str:
    """Write a sample as a Python literal, which is all that saved_model_cli takes.

    Every byte of a string is escaped, because the tool splits its argument at each semicolon.
    """
    if sample.values:
        return str(sample.all_values())
    text = str(bool(sample.fill) if sample.dtype == "bool" else sample.fill)
    if sample.dtype == "string":
        text = 'b"' + "".join(f"\\x{byte:02x}" for byte in sample.text) + '"'
    for size in reversed(sample.shape):
        text = f"[{','.join([text] * size)}]"
    return text


def saved_model_cli(call: Call) -> str:
    """Write a `saved_model_cli run` command, or a comment on why there can be none."""
    if odd := [sample.key for sample in call.inputs if set(sample.key) & set(";=")]:
        return f"# saved_model_cli cannot name the input {odd[0]!r}."
    if is_large([sample for sample in call.inputs if sample.text], MOST_INLINE_ELEMENTS):
        return "# That many records do not fit on a command line; use the Python snippet."
    if not call.inputs:
        return "# saved_model_cli cannot run a signature that has no dense input."
    folder, unpack = _locate_on_disk(call)
    flags = {
        "--dir": folder,
        "--tag_set": call.tags,
        "--signature_def": call.signature.key,
    }
    # The .npy files hold only empty strings, so records and images stay on the command line.
    large = [
        sample
        for sample in call.inputs
        if is_large([sample], _MOST_LITERAL_ELEMENTS) and not sample.text
    ]
    lines = [f"python3 -c {shell_word(code)}" for code in unpack]
    if small := [sample for sample in call.inputs if sample not in large]:
        flags["--input_exprs"] = ";".join(f"{sample.key}={_literal(sample)}" for sample in small)
    if large:
        flags["--inputs"] = ";".join(
            f"{sample.key}=input_{i}.npy" for i, sample in enumerate(large)
        )
    for i, sample in enumerate(large):
        if sample.dtype == "string":
            # An array of objects would be pickled, so the strings are empty ones of fixed width.
            dtype = "S1"
        elif sample.dtype in _NUMPY_TYPES:
            dtype = sample.dtype
        else:
            # NumPy cannot write this type. The placeholder holds only zeros or ones, which
            # convert exactly from int8 to any type.
            dtype = "int8"
        if sample.values:
            array = f'np.array({_values_code(sample)}, "{dtype}")'
        else:
            array = f'np.{"ones" if sample.fill else "zeros"}({sample.shape}, "{dtype}")'
        # The mode "x" fails if the file exists, so the command replaces no file.
        code = f'import numpy as np; np.save(open("input_{i}.npy", "xb"), {array})'
        lines.append(f"python3 -c {shell_word(code)}")
    words = ["saved_model_cli run", *(f"{flag}={shell_word(text)}" for flag, text in flags.items())]
    return "\n".join([*lines, " \\\n  ".join(words)])


FORMATS: dict[str, tuple[str, Callable[[Call], str]]] = {
    "curl": ("REST (curl)", curl),
    "powershell": ("REST (PowerShell)", powershell),
    "grpc": ("gRPC", grpc),
    "python": ("Python", python),
    "cli": ("saved_model_cli", saved_model_cli),
}
"""The title and the writer of each kind of snippet, by its name."""
DEFAULT_FORMAT = "powershell" if IS_POWERSHELL else "curl"
REST_FORMATS = ("curl", "powershell")
