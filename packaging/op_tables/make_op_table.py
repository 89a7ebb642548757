"""Write resources/ops.json from real TensorFlow releases.

    python packaging/op_tables/make_op_table.py WORK_DIR --python37 PATH --python311 PATH

Each release gets an environment of its own in WORK_DIR (about 1.5 GB each). Its registry is
kept there too, so adding a release installs only that one.
"""

import argparse
import json
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
TABLE = HERE.parents[1] / "resources" / "ops.json"
ON_PYTHON_37 = ["1.15.0", "2.1.4", "2.3.4", "2.5.3", "2.8.4", "2.11.0"]
ON_PYTHON_311 = ["2.13.1", "2.15.1", "2.17.1", "2.19.1", "2.22.0"]


def registry_of(release: str, python: str, work: Path) -> dict:
    saved = work / f"{release}.json"
    if not saved.exists():
        inside = work / release / "bin" / "python"
        pins = ["protobuf<3.20"] if release in ON_PYTHON_37 else []
        subprocess.run([python, "-m", "venv", work / release], check=True)
        install = [inside, "-m", "pip", "install", "--quiet", "--no-compile"]
        if release in ON_PYTHON_37:
            # The pip that comes with it gives up on the first package that is too new.
            subprocess.run([*install, "pip==24.0"], check=True)
        subprocess.run([*install, f"tensorflow-cpu=={release}", *pins], check=True)
        saved.write_bytes(subprocess.check_output([inside, HERE / "dump_registry.py"]))
    return json.loads(saved.read_bytes())


def merge(registries: list[dict]) -> dict:
    """Each op's row has the fields of `OpFacts` in schema/op_table.py, from its newest release."""
    merged: dict = {}
    for position, registry in enumerate(registries):
        for name, op in registry["ops"].items():
            mask, attributes, *_ = merged.get(name, (0, {}))
            for attribute in op["attributes"]:
                attributes[attribute] = attributes.get(attribute, 0) | 1 << position
            facts = (op[key] for key in ("outputs", "defaults", "functions", "stateful", "on_cpu"))
            # Only an op of the newest release is validated.
            signature = op["signature"] if registry is registries[-1] else ([], {})
            merged[name] = (mask | 1 << position, attributes, *facts, *signature)
    return merged


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work_dir", type=Path)
    parser.add_argument("--python37", required=True)
    parser.add_argument("--python311", required=True)
    options = parser.parse_args()
    options.work_dir.mkdir(parents=True, exist_ok=True)
    pythons = dict.fromkeys(ON_PYTHON_37, options.python37)
    pythons |= dict.fromkeys(ON_PYTHON_311, options.python311)
    registries = [registry_of(name, python, options.work_dir) for name, python in pythons.items()]
    releases = [
        [name.rpartition(".")[0], registry["ignores_unknown_attributes"]]
        for name, registry in zip(pythons, registries, strict=True)
    ]
    lines = [
        f"{json.dumps(name)}:{json.dumps(op, separators=(',', ':'))}"
        for name, op in sorted(merge(registries).items())
    ]
    ops = ",\n".join(lines)
    TABLE.write_text(f'{{"releases":{json.dumps(releases)},"ops":{{\n{ops}\n}}}}\n')


if __name__ == "__main__":
    main()
