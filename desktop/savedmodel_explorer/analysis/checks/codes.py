"""This table holds every finding code. docs/findings.md is generated from it."""

from enum import StrEnum
from typing import NamedTuple


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    INFO = "info"


SEVERITIES = list(Severity)
"""The worst comes first."""


class Code(NamedTuple):
    severity: Severity
    cause: str
    fix: str


_AGAIN = "Copy the whole folder again from its source, or export the model again."
_CLEAN = "Export into a new, empty folder."
CODES = {
    "model-file-missing": Code(Severity.ERROR, "The folder has no `saved_model.pb`.", _AGAIN),
    "model-file-corrupt": Code(
        Severity.ERROR,
        "The graph file is empty, cut short, zero-filled, mangled as text, or another format.",
        _AGAIN,
    ),
    "lfs-pointer": Code(
        Severity.ERROR,
        "A file is a Git LFS pointer: the repository was cloned without its large files.",
        "Fetch the real files with `git lfs pull`.",
    ),
    "variables-missing": Code(
        Severity.ERROR,
        "The graph has variables, but their index is absent.",
        "Copy the export recursively, with its `variables` folder.",
    ),
    "index-corrupt": Code(
        Severity.ERROR, "The tensor index is damaged or contradicts itself.", _AGAIN
    ),
    "shard-missing": Code(Severity.ERROR, "A data file that the index needs is absent.", _AGAIN),
    "shard-truncated": Code(Severity.ERROR, "A data file is shorter than the index says.", _AGAIN),
    "checksum-mismatch": Code(
        Severity.ERROR,
        "Stored values fail their checksum: a flipped byte, zero fill, a text-mode transfer, or "
        "a data file from another save.",
        "Copy the index and its data files again, together and in binary mode.",
    ),
    "variables-mismatch": Code(
        Severity.ERROR,
        "The graph asks for values that the index lacks or holds in another shape or dtype.",
        "Take saved_model.pb and variables/ from one export, with every variable initialized.",
    ),
    "fingerprint-mismatch": Code(
        Severity.ERROR,
        "The graph or the weights are not those that `fingerprint.pb` was written for. "
        "This does not stop a load.",
        "Take every file from one export. If the change was meant, export again.",
    ),
    "asset-missing": Code(
        Severity.ERROR,
        "The graph names a file that is not in `assets/`.",
        "Copy the assets folder along with the model.",
    ),
    "dangling-node-id": Code(
        Severity.ERROR,
        "An object refers to a node id or asset index that does not exist.",
        "Export the model again; whatever edited the file left it inconsistent.",
    ),
    "invalid-object-graph": Code(
        Severity.ERROR,
        "An object breaks a rule of the format, or names a function that is absent.",
        "Export the model again; whatever edited the file left it inconsistent.",
    ),
    "runtime-too-old": Code(
        Severity.ERROR,
        "The target release lacks an op, attribute, layer or argument that the model uses.",
        "Upgrade the runtime, or export the model with the release that will load it.",
    ),
    "variable-not-restored": Code(
        Severity.ERROR,
        "A signature reads a variable that loading never fills. The model works in Python and "
        "fails in a server; a Keras 3 model inside a `tf.Module` does this.",
        "Export a Keras 3 model with model.export() or keras.export.ExportArchive.",
    ),
    "checkpoint-state-dangling": Code(
        Severity.ERROR,
        "The `checkpoint` file is unreadable, or its latest checkpoint has been deleted.",
        "Restore a checkpoint by its prefix, or correct the state file.",
    ),
    "dangling-name": Code(
        Severity.ERROR,
        "A signature, an op or the loader names a tensor, op or function that is absent.",
        "Export the model again; whatever edited the file left it inconsistent.",
    ),
    "cyclic-graph": Code(
        Severity.ERROR,
        "A function calls itself, or an op that the model runs needs its own output.",
        "Export the model again; whatever edited the file left it inconsistent.",
    ),
    "input-not-fed": Code(
        Severity.ERROR,
        "A signature needs a placeholder, such as a dropout rate, that is not one of its inputs.",
        "Add the placeholder to the signature's inputs, or give it a default, and export again.",
    ),
    "table-not-initialized": Code(
        Severity.ERROR,
        "A signature reads a lookup table that neither the init op nor the restore op fills.",
        "Export the model with an init op that runs the table's initializer.",
    ),
    "vocabulary-refused": Code(
        Severity.ERROR,
        "A table refuses its file: it is empty or short, or has a blank line or a duplicate.",
        "Put back the file that the model was trained with; editing it would shift the ids.",
    ),
    "signature-mismatch": Code(
        Severity.ERROR,
        "`signature_def`, which a server reads, and the object graph, which Python reads, differ.",
        "Go back to the unedited export, and make the change with the `edit` command.",
    ),
    "not-a-saved-model": Code(
        Severity.ERROR,
        "`saved_model.pb` holds a frozen graph or a meta graph, which no loader accepts there.",
        "Import the graph in TensorFlow, and export it with a signature.",
    ),
    "graph-not-frozen": Code(
        Severity.WARNING,
        "A bare graph has variables, and a graph file holds no values for those.",
        "Get the checkpoint that belongs to it, or ask for a frozen graph or a SavedModel.",
    ),
    "no-keras-loads-it": Code(
        Severity.WARNING,
        "Both the newest Keras 3 and tf-keras refuse the file, whatever arguments they are given.",
        "Load it in the Keras that wrote it and save it again, or rebuild the layers in code.",
    ),
    "debug-info-corrupt": Code(
        Severity.ERROR,
        "The debug info does not parse, which stops `tf.saved_model.load`.",
        "Remove the `debug` folder. Nothing needs it.",
    ),
    "warmup-invalid": Code(
        Severity.ERROR,
        "The warm-up file is damaged or does not fit the signatures, so a server fails the load.",
        "Write the warm-up requests again for this export, or remove the file.",
    ),
    "server-config-invalid": Code(
        Severity.ERROR,
        "`models.config` does not parse, or breaks a rule of the server.",
        "Correct `models.config`.",
    ),
    "not-checked": Code(
        Severity.ERROR,
        "A limit kept part of what was asked from being checked.",
        "Check each folder by itself, or pass `--ignore not-checked` to accept the gap.",
    ),
    "vocabulary-misread": Code(
        Severity.WARNING,
        "A vocabulary file has a byte order mark or is UTF-16, so tokens are not found.",
        "Save the file as UTF-8 without a byte order mark.",
    ),
    "device-pinned": Code(
        Severity.WARNING,
        "Ops are pinned to a GPU, a TPU or a task of the cluster that trained the model.",
        "Export with `clear_devices=True`, or load with `allow_soft_placement`.",
    ),
    "no-cpu-kernel": Code(
        Severity.WARNING,
        "A signature runs an op that the newest release cannot run on a CPU.",
        "Serve it on the hardware and release that it was made for, or export it without that op.",
    ),
    "version-ambiguous": Code(
        Severity.WARNING,
        "Two folders, such as `1` and `01`, spell one version, and a server loads only one.",
        "Give each export a number of its own.",
    ),
    "wrong-suffix": Code(
        Severity.WARNING,
        "A Keras file's suffix does not fit its content, and Keras 3 goes by the suffix.",
        "Rename the file.",
    ),
    "windows-names": Code(
        Severity.WARNING,
        "Keras 2.13 to 2.15 wrote the file on Windows, and no Keras loads it on another system.",
        "Save a mended copy with `edit --fix`.",
    ),
    "stale-shard": Code(
        Severity.WARNING, "Data files of an earlier save are still in the folder.", _CLEAN
    ),
    "stale-asset": Code(
        Severity.WARNING, "`assets/` holds files that the graph does not name.", _CLEAN
    ),
    "stale-metadata": Code(
        Severity.WARNING, "`keras_metadata.pb` or the debug info does not fit the graph.", _CLEAN
    ),
    "temp-leftover": Code(
        Severity.WARNING,
        "A save was interrupted and left temporary files.",
        "Make sure that no save is running, then remove them.",
    ),
    "mixed-formats": Code(
        Severity.WARNING,
        "The export also holds a Keras file or a second graph file, which may differ from it.",
        "Keep each format in a folder of its own.",
    ),
    "no-signatures": Code(
        Severity.WARNING,
        "The model has no signature, so a server has nothing to call.",
        "Export it with a signature.",
    ),
    "no-serving-default": Code(
        Severity.WARNING,
        "No signature is named `serving_default`, so every request must name one.",
        "Set signature_name in each request, or export a default.",
    ),
    "no-serve-tag": Code(
        Severity.WARNING,
        "No meta graph has exactly the tag `serve`, which servers load by default.",
        "Pass the model's tags to the loader, or export a serving graph.",
    ),
    "python-op": Code(
        Severity.WARNING,
        "The model calls Python: through an op, whose code is not saved, or a Keras Lambda.",
        "Rewrite that step with TensorFlow ops, or move it out of the model.",
    ),
    "file-io-op": Code(
        Severity.WARNING,
        "The model reads or writes files other than its own, or uses the network.",
        "Run the model only if you trust it. Ship files that it needs as tf.saved_model.Asset.",
    ),
    "custom-op": Code(
        Severity.WARNING,
        "The model uses an op that stock TensorFlow does not register.",
        "Load the library that defines the op before the model. A server must be built with it.",
    ),
    "training-mode": Code(
        Severity.WARNING,
        "Dropout or batch normalization runs in training mode when the model predicts.",
        "Call the model with training=False in the exported function.",
    ),
    "non-finite-weights": Code(
        Severity.WARNING,
        "Stored values include NaN or Inf.",
        "Go back to a checkpoint from before training diverged, and lower the learning rate.",
    ),
    "huge-weights": Code(
        Severity.WARNING,
        "Trained weights are absurdly large, as they are shortly before they turn to NaN.",
        "Go back to a checkpoint from before training diverged, and lower the learning rate.",
    ),
    "checkpoint-state-moved": Code(
        Severity.WARNING,
        "The `checkpoint` file names a path from before the folder was moved.",
        "Restore the checkpoint by its prefix, or make the paths in the state file relative.",
    ),
    "version-not-numeric": Code(
        Severity.WARNING,
        "A version folder's name is not a whole number, so a server ignores it.",
        "Rename the folder to a number.",
    ),
    "version-breaks-clients": Code(
        Severity.WARNING,
        "A version's signatures are not compatible with those of the version before it.",
        "Serve it under a new model name, or update the clients first.",
    ),
    "graph-near-size-limit": Code(
        Severity.WARNING,
        "The graph file is over 1.5 GiB, and protobuf stops at 2 GiB.",
        "Keep large values in variables or assets instead of constants.",
    ),
    "static-batch": Code(
        Severity.INFO,
        "A signature declares one batch size.",
        "Another size may be refused, or pass and give a wrong answer. To allow any, export it "
        "with None as the first dimension of its inputs.",
    ),
    "training-state": Code(
        Severity.INFO,
        "The export carries optimizer or metric state that serving does not use.",
        "Leave it out when exporting, or make a copy with `edit --strip-training-state`.",
    ),
    "duplicate-weights": Code(
        Severity.INFO,
        "The same weights are stored more than once.",
        "Share one variable between its users. Keras 3 exports do this by themselves, harmlessly.",
    ),
    "mixed-write-times": Code(
        Severity.INFO,
        "The graph and the weights were written more than an hour apart.",
        "Make sure that they come from one export.",
    ),
}
