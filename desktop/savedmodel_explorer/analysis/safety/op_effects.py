"""Say what each op can do beyond its tensors, and where it has the path for that."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from savedmodel_explorer.analysis.safety.risk import RiskKind
from savedmodel_explorer.model.ops.saver import RESTORE_OPS
from savedmodel_explorer.schema.op_table import COMPILED_OPS


class Effect(NamedTuple):
    """What an op does outside the graph, and where it takes the path or address from."""

    kind: RiskKind
    positions: tuple[int | str, ...] = ()
    """The positions of the inputs, or the names of the attributes, that hold the path.

    There are none if the op has no path of its own, like a reader that takes files from a queue.
    """
    is_optional: bool = False
    """With an empty or built-in path, the op does nothing of the kind."""


def _make_effects(kind: RiskKind, rows: Mapping[str, tuple[int | str, ...]]) -> dict[str, Effect]:
    """Give each op its Effect. A key of `rows` is the names of several ops, between spaces."""
    effects = {}
    for names, positions in rows.items():
        for name in names.split():
            effects[name.rstrip("?")] = Effect(kind, positions, is_optional=name.endswith("?"))
    return effects


# A question mark stands after each op whose path is optional.
EFFECTS = _make_effects(
    RiskKind.WRITES_FILE,
    {
        "WriteFile Save SaveV2 SaveSlices": (0,),
        "MergeV2Checkpoints": (0, 1),
        "SaveDataset SaveDatasetV2 SnapshotDataset SnapshotDatasetV2 DatasetToTFRecord": (1,),
        "ExperimentalDatasetToTFRecord CreateSummaryFileWriter CreateSummaryDbWriter": (1,),
        "CacheDataset? CacheDatasetV2?": (1,),
        "PrintV2?": ("output_stream",),
        "DumpTensor": ("log_dir_path",),
        "CalibrationStatisticsSaver": ("output_file_path",),
        "DebugIdentity? DebugIdentityV2? DebugIdentityV3?": ("debug_urls",),
        "DebugNanCount? DebugNumericSummary?": ("debug_urls",),
    },
)
EFFECTS |= _make_effects(
    RiskKind.READS_FILE,
    {
        "ReadFile MatchingFiles MatchingFilesDataset ExperimentalMatchingFilesDataset": (0,),
        "Restore RestoreV2 RestoreSlice DTensorRestoreV2 LoadAndRemapMatrix LoadDataset": (0,),
        "TextLineDataset TFRecordDataset TFRecordDatasetV2 CSVDataset CSVDatasetV2": (0,),
        "FixedLengthRecordDataset FixedLengthRecordDatasetV2 LMDBDataset": (0,),
        "ExperimentalCSVDataset ExperimentalLMDBDataset SnapshotChunkDataset": (0,),
        "ListSnapshotChunksDataset SnapshotDatasetReader": (0,),
        "SqlDataset ExperimentalSqlDataset": (1,),
        "InitializeTableFromTextFile InitializeTableFromTextFileV2": (1,),
        "GenerateVocabRemapping": (0, 1),
        "ImmutableConst": ("memory_region_name",),
        "RecordInput": ("file_pattern",),
        "Skipgram": ("filename",),
        "FixedUnigramCandidateSampler?": ("vocab_file",),
        "DecodeProtoV2? EncodeProto?": ("descriptor_source",),
        "WholeFileReader WholeFileReaderV2 TextLineReader TextLineReaderV2 LMDBReader": (),
        "TFRecordReader TFRecordReaderV2 FixedLengthRecordReader FixedLengthRecordReaderV2": (),
    },
)
EFFECTS |= _make_effects(
    RiskKind.NETWORK,
    {
        "DataServiceDataset DataServiceDatasetV2 DataServiceDatasetV3 DataServiceDatasetV4": (2,),
        "DistributedSave": (2,),
        "RegisterDataset RegisterDatasetV2": (1,),
        "RpcClient RpcServer RemoteCall Rpc TryRpc": (0,),
        "RpcCall RpcServerRegister RpcServerStart": (),
    },
)
OPAQUE_OPS = {
    "DatasetFromGraph": "builds and runs another graph from a string",
    "Abort": "ends the process",
    **COMPILED_OPS,
}
"""The stock ops that are reported as opaque, each with a clause that says what it does."""
PYTHON_OPS = ("PyFunc", "PyFuncStateless", "EagerPyFunc")
"""The callbacks, which hold only a token, so they fail elsewhere and run no author's code."""
SAVER_OPS = ("Save", "SaveV2", "SaveSlices", "MergeV2Checkpoints", *RESTORE_OPS)
_BUILT_IN = re.compile(r"(stdout|stderr|log\(\w+\)|(local|bytes|memcbk)://.*)?", re.DOTALL)
"""Matches the empty path, a standard stream, a log level, or a URL of something in the process."""
_REMOTE = re.compile(r"(?!file:|ram:)[A-Za-z][A-Za-z0-9+.-]+://|\\\\")
"""Matches a URL's scheme, other than file: and ram:, or the two backslashes of a Windows share."""


def is_built_in(path: str) -> bool:
    """Say whether a path is empty, or names a stream or a built-in source and no file."""
    return bool(_BUILT_IN.fullmatch(path))


def is_remote(path: str) -> bool:
    """Say whether a path is a URL of another machine, or a Windows network share."""
    return bool(_REMOTE.match(path))


def is_absent(path: str) -> bool:
    """Say whether a path that a model names is not on this machine. A remote one is never tried."""
    # On Windows, //host/share is a network share too, and `is_remote` does not match it.
    return not is_remote(path) and not path.startswith("//") and not os.path.exists(path)
