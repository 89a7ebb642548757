"""The public Python API. It is small on purpose: all of it is kept working in later releases."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from savedmodel_explorer.model.document import Document

Json = dict[str, Any]


def open(path: str | os.PathLike[str], tags: str | Sequence[str] | None = None) -> "Model":
    """Open any path into a model. Raises ExplorerError if nothing can be read."""
    from savedmodel_explorer.model.opening import open_document

    return Model(open_document(path, tags))


class Model:
    """Made by `open`. Its answers are plain data, shaped like the commands' JSON."""

    def __init__(self, document: "Document") -> None:
        from savedmodel_explorer.presentation.answers import listings

        self._document, self._listings = document, listings

    def __repr__(self) -> str:
        return f"<Model {self.kind} {str(self.path)!r}>"

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Remove the temporary copy of an archive. Other models hold nothing open."""
        self._document.close()

    @property
    def kind(self) -> str:
        return self._document.kind

    @property
    def path(self) -> Path:
        return self._document.location.shown_path

    @property
    def tags(self) -> list[str]:
        return self._document.tags

    @property
    def signatures(self) -> dict[str, Json]:
        """By key, without TensorFlow's internal ones."""
        return {s.key: self._listings.signature_json(s) for s in self._document.public_signatures}

    def objects(self) -> list[Json]:
        return list(self._listings.objects_json(self._document))

    def tensors(self, *, stats: bool = False, sha256: bool = False) -> list[Json]:
        """A tensor that cannot be read has an "error"; a lost index raises ExplorerError."""
        stored = self._listings.all_tensors(self._document)
        return [self._listings.tensor_json(tensor, stats, sha256) for tensor in stored]

    def tensor(self, key: str) -> "NDArray[Any]":
        """All values, with the checksum verified. `key` may also be an object's path."""
        return self._listings.find_tensor(self._document, key).array()

    def export(
        self, file: str | os.PathLike[str], key: str | None = None, *, overwrite: bool = False
    ) -> None:
        """Stream one tensor to .npy or .csv, or one or all to .npz."""
        from savedmodel_explorer.analysis.tensors.export import export_from

        export_from(self._document, key, Path(file), overwrite)

    def check(self, *, quick: bool = False, runtime: str | None = None) -> list[Json]:
        """The findings, errors first."""
        from savedmodel_explorer.analysis.checks.runner import run_checks

        report = run_checks(self._document, quick=quick, runtime=runtime)
        return [finding.as_json(self._document) for finding in report.findings]
