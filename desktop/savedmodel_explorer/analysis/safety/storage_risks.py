"""Find the risks in how a model is stored: links, ambiguous files, and code beside it."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from savedmodel_explorer.analysis.safety.config_risks import KERAS_3
from savedmodel_explorer.analysis.safety.risk import Risk, RiskKind, When
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import listed, shorten
from savedmodel_explorer.formats import archive, files, sniff
from savedmodel_explorer.formats.keras.hdf5_tensor import Hdf5Tensor
from savedmodel_explorer.formats.keras.keras_file import KerasFile, KerasForm
from savedmodel_explorer.formats.keras.pretrained import CONFIG
from savedmodel_explorer.formats.members import member_name
from savedmodel_explorer.formats.pickles import holds_pickle
from savedmodel_explorer.locating.guard import outside_target

_CODE_SUFFIXES = (".pkl", ".pickle", ".joblib", ".pt", ".pth", ".py", ".pyc", ".so", ".dll")


def _hdf5_risks(file: KerasFile) -> Iterator[Risk]:
    """Yield a risk for each group or weight that HDF5 links to or keeps in another file."""
    stored = (tensor for tensor in file.tensors if isinstance(tensor, Hdf5Tensor))
    unread = {tensor.key: tensor.facts.outside for tensor in stored if tensor.facts.refusal}
    # Both map a key to the other file that it leads to, or to "" if it names none.
    for key, path in (file.links | unread).items():
        if path:
            message = f"HDF5 takes it from another file, {shorten(path)}."
            yield Risk(RiskKind.READS_FILE, When.LOAD, key, message, path, refused_by=(KERAS_3,))
        else:
            message = "It is a link, or is stored in a way that is not read here."
            yield Risk(RiskKind.OPAQUE, When.LOAD, key, message)


def _linked_assets(folder: Path) -> Iterator[Risk]:
    """Yield a risk for each asset of an unzipped model that is a link out of its folder.

    Keras follows such a link, and loads what it finds there.
    """
    assets = folder / "assets"
    for path in sorted([assets, *assets.rglob("*")]):
        if path.is_symlink() and (target := outside_target(path, folder, folder / CONFIG)):
            message = f"It is a link out of the model's folder, to {shorten(str(target))}."
            where = path.relative_to(folder).as_posix()
            yield Risk(RiskKind.READS_FILE, When.LOAD, where, message, str(target))


def _repeated_members(path: Path) -> Iterator[Risk]:
    """Yield a risk if several members of a zip would be unpacked to one file.

    Case is ignored, as it is by the usual file systems of Windows and macOS.
    """
    names = Counter(
        str(PurePosixPath(member_name(entry.filename))).casefold()
        for entry in archive.zip_entries(path)
        if not entry.is_dir()
    )
    if repeated := [name for name, count in names.items() if count > 1]:
        message = (
            f"Several members answer to the name {listed(repeated, 3)}. "
            "The one that Keras reads was scanned; another program may unpack a different one."
        )
        yield Risk(RiskKind.OPAQUE, When.LOAD, path.name, message)


def _second_container(file: KerasFile) -> Iterator[Risk]:
    """Yield a risk if a file is both a zip and an HDF5 file."""
    path = file.files[0]
    # The weights inside an archive may happen to begin where a user block could end.
    inner_starts = {member.offset for member in file.members.values() if member.path == path}
    is_hdf5 = any(start not in inner_starts for start in sniff.hdf5_starts(path))
    if is_hdf5 and sniff.ends_as_zip(path):
        scanned = "zip" if file.form == KerasForm.ARCHIVE else "HDF5"
        message = (
            f"It is both a zip and an HDF5 file. The {scanned} was scanned; "
            "under another suffix, Keras would load the other."
        )
        yield Risk(RiskKind.OPAQUE, When.LOAD, path.name, message)


def storage_risks(file: KerasFile, path: Path) -> Iterator[Risk]:
    """List the risks of the Keras file or folder at `path`, apart from its configuration's."""
    yield from _hdf5_risks(file)
    if file.form == KerasForm.FOLDER:
        yield from _linked_assets(path)
    if file.form == KerasForm.ARCHIVE:
        yield from _repeated_members(path)
    if file.form in (KerasForm.ARCHIVE, KerasForm.HDF5):
        yield from _second_container(file)


def files_with_code(folder: Path) -> list[str]:
    """Name the pickles, scripts and libraries in and below a folder."""
    return [
        path.relative_to(folder).as_posix()
        for path in jobs.each(files.files_below(folder))
        if path.suffix.lower() in _CODE_SUFFIXES or holds_pickle(path)
    ]
