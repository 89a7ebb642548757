"""Define the one family of errors that bad input raises."""

from pathlib import Path

GAVE_UP = "gave-up"
"""The error code for work that we abandoned. Such an error does not mean that the file is bad."""


class ExplorerError(Exception):
    """A failure to read or do something, with the file, the cause, and what to do next."""

    def __init__(self, code: str, file: Path | None, cause: str, fix: str) -> None:
        super().__init__(code, file, cause, fix)
        self.code = code
        self.file = file
        self.cause = cause
        """The rest of a sentence that starts with the file's name, if there is a file."""
        self.fix = fix

    def __str__(self) -> str:
        return f"{self._cause_sentence(str(self.file))} {self.fix}"

    @property
    def brief(self) -> str:
        """Give the cause, with the file's name instead of its whole path."""
        return self._cause_sentence(self.file.name if self.file else "")

    @property
    def with_fix(self) -> str:
        """Give the brief cause, followed by what to do next."""
        return f"{self.brief} {self.fix}"

    def copy(self) -> "ExplorerError":
        """Return the same error without its traceback.

        A raised error holds the frames that it passed, so one that is kept must be a copy.
        """
        return ExplorerError(self.code, self.file, self.cause, self.fix)

    def _cause_sentence(self, name: str) -> str:
        return f"{name} {self.cause}." if self.file else f"{self.cause}."


def wrong_call(cause: str, fix: str) -> ExplorerError:
    """Make the error for a mistake in the user's arguments, which names no file."""
    return ExplorerError("wrong-call", None, cause, fix)
