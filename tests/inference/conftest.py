import tarfile

import pytest


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    """Give a function that unpacks an archive of recorded cases once."""
    folders = {}

    def unpack(archive):
        if archive not in folders:
            folders[archive] = tmp_path_factory.mktemp("answers")
            with tarfile.open(archive) as stored:
                stored.extractall(folders[archive], filter="data")
        return folders[archive]

    return unpack
