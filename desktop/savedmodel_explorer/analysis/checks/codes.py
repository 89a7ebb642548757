"""The table of finding codes, from which docs/findings.md is generated."""

from enum import Enum, StrEnum, auto
from typing import Self


class Severity(StrEnum):
    """How bad a finding is, from the worst down."""

    ERROR = "error"
    WARNING = "warning"
    INFO = "info"


SEVERITIES = list(Severity)
"""The severities, with the worst first."""


class Stops(Enum):
    """What a finding keeps from working."""

    NOTHING = auto()
    CALLS = auto()
    """The model loads, and then fails when it is called."""
    PYTHON = auto()
    """`tf.saved_model.load` and Keras refuse the model."""
    SERVER = auto()
    """A server refuses the model."""
    EVERY_LOADER = auto()


_COPY_AGAIN = "Copy the whole folder again from its source, or export the model again."
_EXPORT_AFRESH = "Export into a new, empty folder."


class Code(StrEnum):
    """A finding's code, with its severity, its effect on the loaders, its cause and its fix."""

    severity: Severity
    stops: Stops
    cause: str
    fix: str

    def __new__(cls, name: str, severity: Severity, stops: Stops, cause: str, fix: str) -> Self:
        code = str.__new__(cls, name)
        code._value_ = name
        code.severity, code.stops, code.cause, code.fix = severity, stops, cause, fix
        return code

    MODEL_FILE_MISSING = (
        "model-file-missing",
        Severity.ERROR,
        Stops.EVERY_LOADER,
        "The folder has no `saved_model.pb`.",
        _COPY_AGAIN,
    )
    MODEL_FILE_CORRUPT = (
        "model-file-corrupt",
        Severity.ERROR,
        Stops.EVERY_LOADER,
        "The graph file is empty, cut short, zero-filled, mangled as text, or another format.",
        _COPY_AGAIN,
    )
    LFS_POINTER = (
        "lfs-pointer",
        Severity.ERROR,
        Stops.EVERY_LOADER,
        "A file is a Git LFS pointer: the repository was cloned without its large files.",
        "Fetch the real files with `git lfs pull`.",
    )
    VARIABLES_MISSING = (
        "variables-missing",
        Severity.ERROR,
        Stops.EVERY_LOADER,
        "The graph has variables, but their index is absent.",
        "Copy the export recursively, with its `variables` folder.",
    )
    INDEX_CORRUPT = (
        "index-corrupt",
        Severity.ERROR,
        Stops.EVERY_LOADER,
        "The tensor index is damaged or contradicts itself.",
        _COPY_AGAIN,
    )
    SHARD_MISSING = (
        "shard-missing",
        Severity.ERROR,
        Stops.EVERY_LOADER,
        "A data file that the index needs is absent.",
        _COPY_AGAIN,
    )
    SHARD_TRUNCATED = (
        "shard-truncated",
        Severity.ERROR,
        Stops.EVERY_LOADER,
        "A data file is shorter than the index says.",
        _COPY_AGAIN,
    )
    CHECKSUM_MISMATCH = (
        "checksum-mismatch",
        Severity.ERROR,
        Stops.EVERY_LOADER,
        "Stored values fail their checksum: a flipped byte, zero fill, a text-mode transfer, or "
        "a data file from another save.",
        "Copy the index and its data files again, together and in binary mode.",
    )
    VARIABLES_MISMATCH = (
        "variables-mismatch",
        Severity.ERROR,
        Stops.EVERY_LOADER,
        "The graph asks for values that the index lacks or holds in another shape or dtype.",
        "Take saved_model.pb and variables/ from one export, with every variable initialized.",
    )
    FINGERPRINT_MISMATCH = (
        "fingerprint-mismatch",
        Severity.ERROR,
        Stops.NOTHING,
        "The graph or the weights are not those that `fingerprint.pb` was written for. "
        "This does not stop a load.",
        "Take every file from one export. If the change was meant, export again.",
    )
    ASSET_MISSING = (
        "asset-missing",
        Severity.ERROR,
        Stops.EVERY_LOADER,
        "The graph names a file that is not in `assets/`.",
        "Copy the assets folder along with the model.",
    )
    DANGLING_NODE_ID = (
        "dangling-node-id",
        Severity.ERROR,
        Stops.PYTHON,
        "An object refers to a node id or asset index that does not exist.",
        "Export the model again; whatever edited the file left it inconsistent.",
    )
    INVALID_OBJECT_GRAPH = (
        "invalid-object-graph",
        Severity.ERROR,
        Stops.PYTHON,
        "An object breaks a rule of the format, or names a function that is absent.",
        "Export the model again; whatever edited the file left it inconsistent.",
    )
    # This is about a release that the user named, so it changes no verdict on the newest loaders.
    RUNTIME_TOO_OLD = (
        "runtime-too-old",
        Severity.ERROR,
        Stops.NOTHING,
        "The target release lacks an op, attribute, layer or argument that the model uses.",
        "Upgrade the runtime, or export the model with the release that will load it.",
    )
    VARIABLE_NOT_RESTORED = (
        "variable-not-restored",
        Severity.ERROR,
        Stops.CALLS,
        "A signature reads a variable that loading never fills. The model works in Python and "
        "fails in a server; a Keras 3 model inside a `tf.Module` does this.",
        "Export a Keras 3 model with model.export() or keras.export.ExportArchive.",
    )
    CHECKPOINT_STATE_DANGLING = (
        "checkpoint-state-dangling",
        Severity.ERROR,
        Stops.NOTHING,
        "The `checkpoint` file is unreadable, or its latest checkpoint has been deleted.",
        "Restore a checkpoint by its prefix, or correct the state file.",
    )
    DANGLING_NAME = (
        "dangling-name",
        Severity.ERROR,
        Stops.EVERY_LOADER,
        "A signature, an op or the loader names a tensor, op or function that is absent.",
        "Export the model again; whatever edited the file left it inconsistent.",
    )
    CYCLIC_GRAPH = (
        "cyclic-graph",
        Severity.ERROR,
        Stops.EVERY_LOADER,
        "A function calls itself, or an op that the model runs needs its own output.",
        "Export the model again; whatever edited the file left it inconsistent.",
    )
    INVALID_OP = (
        "invalid-op",
        Severity.ERROR,
        Stops.EVERY_LOADER,
        "An op has the wrong number or type of inputs, a faulty attribute, or another op's name.",
        "Export the model again; whatever edited the file left it inconsistent.",
    )
    INVALID_CONFIG = (
        "invalid-config",
        Severity.ERROR,
        Stops.EVERY_LOADER,
        "A Keras configuration names an absent layer, has a cycle, or has an impossible setting.",
        "Go back to the file as Keras saved it, or correct the configuration.",
    )
    TEXT_ENCODING = (
        "text-encoding",
        Severity.ERROR,
        Stops.EVERY_LOADER,
        "A graph in text form has a byte order mark or is UTF-16, which TensorFlow does not parse.",
        "Save the file as UTF-8 without a byte order mark.",
    )
    # tf.saved_model.load turns each signature into a function, so it fails before any call.
    INPUT_NOT_FED = (
        "input-not-fed",
        Severity.ERROR,
        Stops.PYTHON,
        "A signature needs a placeholder, such as a dropout rate, that is not one of its inputs.",
        "Add the placeholder to the signature's inputs, or give it a default, and export again.",
    )
    TABLE_NOT_INITIALIZED = (
        "table-not-initialized",
        Severity.ERROR,
        Stops.CALLS,
        "A signature reads a lookup table that neither the init op nor the restore op fills.",
        "Export the model with an init op that runs the table's initializer.",
    )
    VOCABULARY_REFUSED = (
        "vocabulary-refused",
        Severity.ERROR,
        Stops.EVERY_LOADER,
        "A table refuses its delimiter, or a file that is short or has a blank or repeated entry.",
        "Put back the file that the model was trained with; editing it would shift the ids.",
    )
    SIGNATURE_MISMATCH = (
        "signature-mismatch",
        Severity.ERROR,
        Stops.NOTHING,
        "`signature_def`, which a server reads, and the object graph, which Python reads, differ.",
        "Go back to the unedited export, and make the change with the `edit` command.",
    )
    SIDE_FILE_CORRUPT = (
        "side-file-corrupt",
        Severity.ERROR,
        Stops.NOTHING,
        "A pretrained model's configuration or tokenizer file does not parse.",
        _COPY_AGAIN,
    )
    METHOD_MISMATCH = (
        "method-mismatch",
        Severity.ERROR,
        Stops.CALLS,
        "A classify or regress signature lacks the input or output names of its method.",
        "Name the input `inputs`, and the outputs `classes` and `scores`, or `outputs`.",
    )
    NOT_A_SAVED_MODEL = (
        "not-a-saved-model",
        Severity.ERROR,
        Stops.EVERY_LOADER,
        "`saved_model.pb` holds a frozen graph or a meta graph, which no loader accepts there.",
        "Import the graph in TensorFlow, and export it with a signature.",
    )
    GRAPH_NOT_FROZEN = (
        "graph-not-frozen",
        Severity.WARNING,
        Stops.NOTHING,
        "A bare graph has variables, and a graph file holds no values for those.",
        "Get the checkpoint that belongs to it, or ask for a frozen graph or a SavedModel.",
    )
    # This sums up refusals that `analysis/loaders` finds by itself, with a reason for each Keras.
    NO_KERAS_LOADS_IT = (
        "no-keras-loads-it",
        Severity.WARNING,
        Stops.NOTHING,
        "Both the newest Keras 3 and tf-keras refuse the file, whatever arguments they are given.",
        "Load it in the Keras that wrote it and save it again, or rebuild the layers in code.",
    )
    DEBUG_INFO_CORRUPT = (
        "debug-info-corrupt",
        Severity.ERROR,
        Stops.PYTHON,
        "The debug info does not parse, which stops `tf.saved_model.load`.",
        "Remove the `debug` folder. Nothing needs it.",
    )
    WARMUP_INVALID = (
        "warmup-invalid",
        Severity.ERROR,
        Stops.SERVER,
        "The warm-up file is damaged or does not fit the signatures, so a server fails the load.",
        "Write the warm-up requests again for this export, or remove the file.",
    )
    SERVER_CONFIG_INVALID = (
        "server-config-invalid",
        Severity.ERROR,
        Stops.SERVER,
        "`models.config` does not parse, or breaks a rule of the server.",
        "Correct `models.config`.",
    )
    NOT_CHECKED = (
        "not-checked",
        Severity.ERROR,
        Stops.NOTHING,
        "A limit kept part of what was asked from being checked.",
        "Check each folder by itself, or ignore this code to accept the gap.",
    )
    VOCABULARY_MISREAD = (
        "vocabulary-misread",
        Severity.WARNING,
        Stops.NOTHING,
        "A vocabulary file has a byte order mark or is UTF-16, so tokens are not found.",
        "Save the file as UTF-8 without a byte order mark.",
    )
    DEVICE_PINNED = (
        "device-pinned",
        Severity.WARNING,
        Stops.NOTHING,
        "Ops are pinned to a GPU, a TPU or a task of the cluster that trained the model.",
        "Export with `clear_devices=True`, or load with `allow_soft_placement`.",
    )
    NO_CPU_KERNEL = (
        "no-cpu-kernel",
        Severity.WARNING,
        Stops.NOTHING,
        "A signature runs an op that the newest release cannot run on a CPU.",
        "Serve it on the hardware and release that it was made for, or export it without that op.",
    )
    VERSION_AMBIGUOUS = (
        "version-ambiguous",
        Severity.WARNING,
        Stops.NOTHING,
        "Two folders, such as `1` and `01`, spell one version, and a server loads only one.",
        "Give each export a number of its own.",
    )
    WRONG_SUFFIX = (
        "wrong-suffix",
        Severity.WARNING,
        Stops.NOTHING,
        "A Keras file's suffix does not fit its content, and Keras 3 goes by the suffix.",
        "Rename the file.",
    )
    WINDOWS_NAMES = (
        "windows-names",
        Severity.WARNING,
        Stops.NOTHING,
        "Keras 2.13 to 2.15 wrote the file on Windows, and no Keras loads it on another system.",
        "Save a mended copy.",
    )
    STALE_SHARD = (
        "stale-shard",
        Severity.WARNING,
        Stops.NOTHING,
        "Data files of an earlier save are still in the folder.",
        _EXPORT_AFRESH,
    )
    STALE_ASSET = (
        "stale-asset",
        Severity.WARNING,
        Stops.NOTHING,
        "`assets/` holds files that the graph does not name.",
        _EXPORT_AFRESH,
    )
    STALE_METADATA = (
        "stale-metadata",
        Severity.WARNING,
        Stops.NOTHING,
        "`keras_metadata.pb` or the debug info does not fit the graph.",
        _EXPORT_AFRESH,
    )
    TEMP_LEFTOVER = (
        "temp-leftover",
        Severity.WARNING,
        Stops.NOTHING,
        "A save was interrupted and left temporary files.",
        "Make sure that no save is running, then remove them.",
    )
    MIXED_FORMATS = (
        "mixed-formats",
        Severity.WARNING,
        Stops.NOTHING,
        "The export also holds a Keras file or a second graph file, which may differ from it.",
        "Keep each format in a folder of its own.",
    )
    NO_SIGNATURES = (
        "no-signatures",
        Severity.WARNING,
        Stops.NOTHING,
        "The model has no signature, so a server has nothing to call.",
        "Export it with a signature.",
    )
    NO_SERVING_DEFAULT = (
        "no-serving-default",
        Severity.WARNING,
        Stops.NOTHING,
        "No signature is named `serving_default`, so every request must name one.",
        "Set signature_name in each request, or export a default.",
    )
    NO_SERVE_TAG = (
        "no-serve-tag",
        Severity.WARNING,
        Stops.NOTHING,
        "No meta graph has exactly the tag `serve`, which servers load by default.",
        "Pass the model's tags to the loader, or export a serving graph.",
    )
    PYTHON_OP = (
        "python-op",
        Severity.WARNING,
        Stops.NOTHING,
        "The model calls Python: through an op, whose code is not saved, or a Keras Lambda.",
        "Rewrite that step with TensorFlow ops, or move it out of the model.",
    )
    FILE_IO_OP = (
        "file-io-op",
        Severity.WARNING,
        Stops.NOTHING,
        "The model reads or writes files other than its own, or uses the network.",
        "Run the model only if you trust it. Ship files that it needs as tf.saved_model.Asset.",
    )
    CUSTOM_OP = (
        "custom-op",
        Severity.WARNING,
        Stops.NOTHING,
        "The model uses an op that stock TensorFlow does not register.",
        "Load the library that defines the op before the model. A server must be built with it.",
    )
    TRAINING_MODE = (
        "training-mode",
        Severity.WARNING,
        Stops.NOTHING,
        "Dropout, noise or batch normalization runs in training mode when the model predicts.",
        "Call the model with training=False in the exported function.",
    )
    TOKENIZER_TOO_LARGE = (
        "tokenizer-too-large",
        Severity.WARNING,
        Stops.NOTHING,
        "The tokenizer gives ids for which the embedding has no row.",
        "Call resize_token_embeddings(len(tokenizer)) and train, or use the original tokenizer.",
    )
    LABELS_MISMATCH = (
        "labels-mismatch",
        Severity.WARNING,
        Stops.NOTHING,
        "`labels.txt` has another number of names than the model has classes.",
        "Use the labels that were saved with this model.",
    )
    SOFTMAX_OF_ONE = (
        "softmax-of-one",
        Severity.WARNING,
        Stops.NOTHING,
        "A softmax is taken over one value, so it always gives 1.",
        "Use a sigmoid for one output, or a softmax over two, and train again.",
    )
    NEGATIVE_VARIANCE = (
        "negative-variance",
        Severity.WARNING,
        Stops.NOTHING,
        "A normalization layer stores a negative variance, whose square root is NaN.",
        "Go back to weights from before they were averaged, edited or converted.",
    )
    NON_FINITE_WEIGHTS = (
        "non-finite-weights",
        Severity.WARNING,
        Stops.NOTHING,
        "Stored values include NaN or Inf.",
        "Go back to a checkpoint from before training diverged, and lower the learning rate.",
    )
    HUGE_WEIGHTS = (
        "huge-weights",
        Severity.WARNING,
        Stops.NOTHING,
        "Trained weights are absurdly large, as they are shortly before they turn to NaN.",
        "Go back to a checkpoint from before training diverged, and lower the learning rate.",
    )
    CHECKPOINT_STATE_MOVED = (
        "checkpoint-state-moved",
        Severity.WARNING,
        Stops.NOTHING,
        "The `checkpoint` file names a path from before the folder was moved.",
        "Restore the checkpoint by its prefix, or make the paths in the state file relative.",
    )
    VERSION_NOT_NUMERIC = (
        "version-not-numeric",
        Severity.WARNING,
        Stops.NOTHING,
        "A version folder's name is not a whole number, so a server ignores it.",
        "Rename the folder to a number.",
    )
    VERSION_BREAKS_CLIENTS = (
        "version-breaks-clients",
        Severity.WARNING,
        Stops.NOTHING,
        "A version's signatures are not compatible with those of the version before it.",
        "Serve it under a new model name, or update the clients first.",
    )
    GRAPH_NEAR_SIZE_LIMIT = (
        "graph-near-size-limit",
        Severity.WARNING,
        Stops.NOTHING,
        "The graph file is over 1.5 GiB, and protobuf stops at 2 GiB.",
        "Keep large values in variables or assets instead of constants.",
    )
    STATIC_BATCH = (
        "static-batch",
        Severity.INFO,
        Stops.NOTHING,
        "A signature declares one batch size.",
        "Another size may be refused, or pass and give a wrong answer. To allow any, export it "
        "with None as the first dimension of its inputs.",
    )
    TRAINING_STATE = (
        "training-state",
        Severity.INFO,
        Stops.NOTHING,
        "The export carries optimizer or metric state that serving does not use.",
        "Leave it out when exporting, or save an edited copy without the training state.",
    )
    DUPLICATE_WEIGHTS = (
        "duplicate-weights",
        Severity.INFO,
        Stops.NOTHING,
        "The same weights are stored more than once.",
        "Share one variable between its users. Keras 3 exports do this by themselves, harmlessly.",
    )
    MIXED_WRITE_TIMES = (
        "mixed-write-times",
        Severity.INFO,
        Stops.NOTHING,
        "The graph and the weights were written more than an hour apart.",
        "Make sure that they come from one export.",
    )


CODES = {code.value: code for code in Code}
"""Every code by its text, which is how an error or a flag names it."""
