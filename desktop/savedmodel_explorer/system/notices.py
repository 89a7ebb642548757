"""Gather the licence notices of what the program is built with."""

import re
from collections import deque
from importlib import metadata

from savedmodel_explorer.base.bundled import RESOURCES
from savedmodel_explorer.system.folders import NAME

BUNDLED_NOTICES = RESOURCES / "NOTICES.txt"
"""The notices that are written when the standalone program is built."""
_LICENCE_FILE = re.compile(r"(?i)(licen[cs]e|copying|notice|l?gpl)[^/]*")
"""The name of a licence file, such as LICENSE.txt, COPYING or LGPL-3.0."""
_END_OF_PACKAGE_NAME = re.compile(r"[^\w.-]")
"""What follows the name in a requirement, such as the > in "numpy>=2"."""
_LICENCE_NAME_LIMIT = 120
"""A licence field this long holds the licence's text, and not its name."""

# Only the download function of tokenizers imports this, and the standalone program leaves it out.
_NEVER_USED = "huggingface_hub"


def required() -> list[metadata.Distribution]:
    """List the packages that the program uses, directly or through another."""
    packages = {}
    pending = deque([NAME])
    while pending:
        try:
            distribution = metadata.distribution(pending.popleft())
        except metadata.PackageNotFoundError:
            # A requirement that is only for another platform or Python is not installed.
            continue
        if distribution.name not in packages and distribution.name != _NEVER_USED:
            packages[distribution.name] = distribution
            # A requirement with this marker belongs to an optional extra.
            lines = (line for line in distribution.requires or () if "extra ==" not in line)
            pending.extend(_END_OF_PACKAGE_NAME.split(line)[0] for line in lines)
    return [packages[name] for name in sorted(packages, key=str.lower) if name != NAME]


def _licence_name(distribution: metadata.Distribution) -> str:
    facts = distribution.metadata.json
    named = str(facts.get("license_expression") or facts.get("license") or "").split("\n")[0]
    listed = [
        classifier.split(":: ")[-1]
        for classifier in facts.get("classifier", ())
        if classifier.startswith("License")
    ]
    if named and len(named) < _LICENCE_NAME_LIMIT:
        return named
    return ", ".join(listed) or "see below"


def section(title: str, text: str) -> str:
    """Format text under an underlined title, to be appended to the notices."""
    return f"\n\n{title}\n{'-' * len(title)}\n{text.strip()}"


def package_notices() -> str:
    """List each required package with its licence, followed by their licence files."""
    packages = required()
    text = "\n".join(f"{entry.name} {entry.version}: {_licence_name(entry)}" for entry in packages)
    for package in packages:
        for file in package.files or ():
            is_licence = "licenses" in file.parts or _LICENCE_FILE.fullmatch(file.name)
            if ".dist-info" in file.parts[0] and is_licence:
                content = file.read_binary().decode(errors="replace").replace("\r", "")
                text += section(f"{package.name}: {'/'.join(file.parts[1:])}", content)
    return text


def notices() -> str:
    """Return the notices that were bundled, or else gather them from the installed packages."""
    if BUNDLED_NOTICES.exists():
        text = BUNDLED_NOTICES.read_text(encoding="utf-8")
    else:
        text = package_notices()
    # Some licences, such as the LGPL 2.1, have form feeds between their pages.
    return text.replace("\f", "")
