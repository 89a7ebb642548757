"""Hand a second launch's paths to the window that runs with the same settings folder.

The socket is local, and each side must prove that it has the key. The address and the key are in
a file that only this user can read.
"""

import json
import os
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from savedmodel_explorer.system.settings import settings_file

_PATIENCE_SECONDS = 3
_MOST_REQUEST_BYTES = 2**20
_MOST_REPLY_BYTES = 16
_KEY_BYTES = 32
_MOST_WAITING_LAUNCHES = 16
"""How many launches may queue at the socket while another is being served."""


def _address_file() -> Path:
    return settings_file().with_name("window.json")


def hand_over(paths: list[str], select: str | None) -> bool:
    """Send the paths to a running window, and say whether one took them."""
    if not os.path.exists(_address_file()):
        return False
    from multiprocessing import AuthenticationError, connection

    taken = threading.Event()

    def send() -> None:
        # The file outlives its window, and may be damaged. Either way, no window takes the paths.
        with suppress(OSError, EOFError, ValueError, TypeError, KeyError, AuthenticationError):
            stored = json.loads(_address_file().read_bytes())
            # Any other kind of address than a string would be one on the network.
            address = str(stored["address"])
            with connection.Client(address, authkey=bytes.fromhex(stored["key"])) as channel:
                absolute_paths = [os.path.abspath(path) for path in paths]
                channel.send_bytes(json.dumps([absolute_paths, select]).encode())
                channel.recv_bytes(_MOST_REPLY_BYTES)
                taken.set()

    # A window that is stopped never answers, so the wait has a limit.
    sender = threading.Thread(target=send, daemon=True)
    sender.start()
    sender.join(_PATIENCE_SECONDS)
    return taken.is_set()


def listen(take: Callable[[list[str], str | None], object]) -> None:
    """Receive later launches until the program ends. `take` is called on another thread."""

    def serve() -> None:
        from multiprocessing import AuthenticationError, connection

        key = os.urandom(_KEY_BYTES)
        file = _address_file()
        # If no socket or file can be made, later launches just open windows of their own.
        with (
            suppress(OSError),
            connection.Listener(authkey=key, backlog=_MOST_WAITING_LAUNCHES) as listener,
        ):
            file.parent.mkdir(parents=True, exist_ok=True)
            # Such a temporary file can be read by its owner alone.
            with tempfile.NamedTemporaryFile("w", dir=file.parent, delete=False) as private:
                json.dump({"address": listener.address, "key": key.hex()}, private)
            os.replace(private.name, file)
            while True:
                # A launch that hangs up, or has a wrong key or request, must not end the loop.
                with (
                    suppress(EOFError, ValueError, ConnectionError, AuthenticationError),
                    listener.accept() as channel,
                ):
                    take(*json.loads(channel.recv_bytes(_MOST_REQUEST_BYTES)))
                    channel.send_bytes(b"taken")

    threading.Thread(target=serve, daemon=True).start()
