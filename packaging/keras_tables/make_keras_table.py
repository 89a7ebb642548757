"""Write resources/keras.json from Keras itself, in one interpreter for each release.

    python packaging/keras_tables/make_keras_table.py tf212/bin/python:tf k38/bin/python:keras ...

After the colon comes the package: keras, tf_keras, or tf for the Keras inside TensorFlow 2.15
or earlier. Each name gets a mask, with one bit for each release that has it.
"""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent


def dump(given: str) -> dict[str, Any]:
    python, _, package = given.rpartition(":")
    return dict(json.loads(subprocess.check_output([python, HERE / "dump_classes.py", package])))


def main(interpreters: list[str]) -> None:
    dumps = [dump(given) for given in interpreters]
    dumps.sort(key=lambda facts: [int(number) for number in facts["version"].split(".")[:2]])
    classes: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    names: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for place, facts in enumerate(dumps):
        for name, arguments in facts["classes"].items():
            # The empty name stands for the class itself.
            for argument in ("", *arguments):
                classes[name][argument] |= 1 << place
        for section in ("functions", "refused_in_h5"):
            for name in facts[section]:
                names[section][name] |= 1 << place
    releases = [".".join(facts["version"].split(".")[:2]) for facts in dumps]
    table = {"releases": releases, "classes": classes, **names}
    text = json.dumps(table, sort_keys=True, separators=(",", ":")).replace("},", "},\n")
    (HERE.parents[1] / "resources" / "keras.json").write_text(text + "\n")


if __name__ == "__main__":
    main(sys.argv[1:])
