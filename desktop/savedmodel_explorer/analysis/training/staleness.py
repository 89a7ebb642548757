"""Tell whether an open document still matches its files."""

from savedmodel_explorer.analysis.training.run import checkpoints_of, folder_of, members_on_disk
from savedmodel_explorer.formats import files
from savedmodel_explorer.locating import checkpoint_folder
from savedmodel_explorer.model.document import Document


def changed_on_disk(document: Document) -> bool:
    """Say whether a file has changed, or a training run has kept a new checkpoint beside it."""
    where = document.location
    if where.unpacked:
        return False
    if document.owns_its_folder:
        return files.files_below(where.path) != document.files
    if folder := folder_of(document):
        indexes = {name for name in files.names_in(where.folder) if name.endswith(".index")}
        if indexes - {f"{name}.index" for name in folder.checkpoints}:
            now = checkpoint_folder.read_checkpoint_folder(where.folder)
            if now.checkpoints.keys() != folder.checkpoints.keys():
                return True
    elif (known := checkpoints_of(document)) and len(members_on_disk(where)) != len(known):
        return True
    return any(files.stamp_of(path) != stamp for path, stamp in document.files.items())
