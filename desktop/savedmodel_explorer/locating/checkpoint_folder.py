"""List a folder's checkpoints, and read the state file that names the latest."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from savedmodel_explorer.base.text import natural_key
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import files, sniff
from savedmodel_explorer.formats.proto import proto_file
from savedmodel_explorer.schema import messages

STATE_NAME = "checkpoint"
SHARD_NAME = re.compile(r"(?s)(.+)\.data-([0-9]{5})-of-([0-9]{5})")
"""A name such as ckpt.data-00000-of-00002. The groups are the prefix, the number and the count."""
LEGACY_SHARD_NAME = re.compile(r"(?s)(.+)-(?:[0-9]{5}|\?{5})-of-([0-9]{5})")
"""A V1 name such as ckpt-00000-of-00002 or ckpt-?????-of-00002, grouping the prefix and count."""
_MOST_STATE_BYTES = 2**24
_LATEST_PLAUSIBLE_TIME = 2**33
"""A Unix time in the year 2242. A later time in a state file is ignored."""
_MOST_FILES_TO_SNIFF = 200
"""A V1 checkpoint is told only by opening it. The bound gives up later files for speed."""
_NEVER_LEGACY = (".meta", ".pb", ".pbtxt", ".json", ".txt", ".py", ".md", ".png", ".jpg", ".csv")
"""Files with these endings are not opened to see whether they are V1 checkpoints."""


@dataclass(frozen=True)
class KeptCheckpoint:
    """One checkpoint of a folder, with the files that it is made of."""

    prefix: Path
    files: tuple[Path, ...]
    legacy: bool = False

    @property
    def size(self) -> int:
        """The bytes that its files take together."""
        return sum(stamp.size for stamp in map(files.stamp_of, self.files) if stamp)


@dataclass
class CheckpointFolder:
    """The checkpoints in one folder, with what its state file says of them."""

    folder: Path
    checkpoints: dict[str, KeptCheckpoint]
    """The checkpoints by name, in numeric order."""
    state: "messages.CheckpointState | None" = None
    state_problem: ExplorerError | None = None
    _times: dict[str, float] = field(default_factory=dict)
    """The Unix times that the state file gives, by the name of the checkpoint."""

    def resolve(self, written: str) -> KeptCheckpoint | None:
        """Find the checkpoint here that a path in the state file means, however stale."""
        name = re.split(r"[/\\]", written)[-1]
        if name in self.checkpoints:
            return self.checkpoints[name]
        legacy = LEGACY_SHARD_NAME.fullmatch(name)
        return self.checkpoints.get(legacy[1]) if legacy else None

    @property
    def named_latest(self) -> str:
        """The path that the state file gives for the latest checkpoint, or ""."""
        return self.state.model_checkpoint_path if self.state else ""

    @property
    def latest(self) -> KeptCheckpoint | None:
        """Return the checkpoint that the state file names, else the last in numeric order."""
        return self.resolve(self.named_latest) or next(reversed(self.checkpoints.values()), None)

    def written_at(self, kept: KeptCheckpoint) -> float:
        """Return a checkpoint's time in seconds, from the state file or else its first file."""
        if kept.prefix.name in self._times:
            return self._times[kept.prefix.name]
        stamp = files.stamp_of(kept.files[0])
        return stamp.modified_ns / 1e9 if stamp else 0.0

    def read_state(self) -> None:
        """Parse the state file into `state`, or note the failure in `state_problem`."""
        path = self.folder / STATE_NAME
        state = messages.CheckpointState()
        try:
            data = files.read_whole(path, _MOST_STATE_BYTES)
            # Another program's file of this name, such as a pickle, is no damaged state file.
            if sniff.kind_of_head(data[: files.HEAD_BYTES]) in sniff.FOREIGN_KINDS:
                return
            proto_file.parse_text(state, data, path)
        except ExplorerError as error:
            self.state_problem = error.copy()
            return
        self.state = state
        # Only CheckpointManager writes timestamps, so that list may be empty.
        stamps = zip(
            state.all_model_checkpoint_paths, state.all_model_checkpoint_timestamps, strict=False
        )
        for written, seconds in stamps:
            kept = self.resolve(written)
            if kept and 0 < seconds < _LATEST_PLAUSIBLE_TIME:
                self._times[kept.prefix.name] = seconds


def is_legacy_checkpoint(path: Path) -> bool:
    """Say whether a file is a V1 checkpoint: a table that is not a bundle's index."""
    return path.suffix != ".index" and sniff.is_table(path)


def checkpoints_in(folder: Path, names: list[str]) -> dict[str, KeptCheckpoint]:
    """Group a folder's files into checkpoints, by name and in numeric order."""
    bundles: dict[str, list[Path]] = {}
    others = []
    for name in names:
        if name.endswith(".index") and name != ".index":
            # The index goes first, since `written_at` takes the time of the first file.
            bundles.setdefault(name.removesuffix(".index"), []).insert(0, folder / name)
        elif shard := SHARD_NAME.fullmatch(name):
            bundles.setdefault(shard[1], []).append(folder / name)
        elif not name.endswith(_NEVER_LEGACY) and name != STATE_NAME:
            others.append(name)
    legacy: dict[str, list[Path]] = {}
    for name in others[:_MOST_FILES_TO_SNIFF]:
        if is_legacy_checkpoint(folder / name):
            sharded = LEGACY_SHARD_NAME.fullmatch(name)
            legacy.setdefault(sharded[1] if sharded else name, []).append(folder / name)
    kept = {
        name: KeptCheckpoint(folder / name, tuple(paths), legacy=True)
        for name, paths in legacy.items()
    }
    kept |= {
        name: KeptCheckpoint(folder / name, tuple(paths))
        for name, paths in bundles.items()
        if _is_bundle(paths)
    }
    return {name: kept[name] for name in sorted(kept, key=natural_key)}


def _is_bundle(paths: list[Path]) -> bool:
    """Say whether files with one prefix are a bundle.

    Other programs write .index files too, so one without data files must be a table.
    """
    is_lone_index = len(paths) == 1 and paths[0].suffix == ".index"
    return not is_lone_index or sniff.is_table(paths[0])


def read_checkpoint_folder(folder: Path) -> CheckpointFolder:
    """List a folder's checkpoints, and read its state file if it has one."""
    checkpoints = CheckpointFolder(folder, checkpoints_in(folder, files.names_in(folder)))
    if os.path.isfile(folder / STATE_NAME):
        checkpoints.read_state()
    return checkpoints
