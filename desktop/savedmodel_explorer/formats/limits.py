"""Set the sizes past which a file is refused, before anything is allocated.

docs/formats.md lists them.
"""

from pathlib import Path

from savedmodel_explorer.errors import ExplorerError

GIB = 2**30
PROTOBUF_BYTES = 2 * GIB - 2
"""The largest file that TensorFlow parses as one message. It refuses one of 2 GiB - 1."""
TEXT_PROTOBUF_BYTES = 512 * 2**20
NESTING = 100
"""The depth of protobuf messages within messages."""
DECOMPRESSED_BYTES = 2 * GIB
TENSOR_ELEMENTS = 2**40
TENSOR_RANK = 64
"""The most axes that a NumPy array can have."""
SHARDS = 99_999
"""The largest count that fits the five digits in a data file's name."""
ARCHIVE_ENTRIES = 100_000
ARCHIVE_BYTES = 256 * GIB
ARCHIVE_RATIO = 200
"""How many times its own size an archive may unpack to."""
ARCHIVE_RATIO_FROM_BYTES = GIB
"""An archive that unpacks to no more than this may have any ratio."""
CALL_DEPTH = 10_000
"""The depth of function calls within calls."""
INLINED_OPS = 1_000_000
"""The ops of one entry point, with its calls inlined."""
REPEATED_OPS = 50_000
"""A call stays a call if inlining it would add more repeated ops than this."""
LAYERS = 200_000
LAYER_NESTING = 32
TOKENS = 50_000_000
"""The tokens of one vocabulary."""
SEARCH_DEPTH = 6
"""The levels of folders that a search for models descends."""
SEARCH_FOLDERS = 5_000


def over_limit(file: Path | None, what: str, amount: int, limit: int) -> ExplorerError:
    """Build the error for a file that needs more of something than its limit allows."""
    return ExplorerError(
        "over-limit",
        file,
        f"needs {amount:,} {what}, over the limit of {limit:,}",
        "The file is damaged or is not a model; get it again from its source.",
    )


def require_within(file: Path | None, what: str, amount: int, limit: int) -> None:
    """Raise if `amount` is over `limit`. `what` names the things that are counted."""
    if amount > limit:
        raise over_limit(file, what, amount, limit)
