"""Start a built program as a user would, and fail on any output that was not expected.

    python packaging/smoke_test.py PROGRAM

It runs in an empty folder with no Python on its PATH, on whatever screen the environment names.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FIXTURES, EXAMPLE = ROOT / "tests" / "fixtures" / "made", ROOT / "resources" / "example"
PANELS = (
    "Objects Signatures Tensors Ops Files Overview Layers Signature Values Heatmap Histogram "
    "Graph Request Sizes Search Problems Try Explain Validate Edit Palette "
    "Timeline Vocabulary About Compare Restore CollectionPage"
)
TOKENIZER = {
    "version": "1.0",
    "pre_tokenizer": {"type": "Whitespace"},
    "model": {"type": "WordLevel", "vocab": {"[UNK]": 0, "good": 5}, "unk_token": "[UNK]"},
}
KEPT_VARIABLES = ("DISPLAY", "XAUTHORITY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM", "SYSTEMROOT")


def call(program: Path, folder: Path, *words: object, damaged: bool = False) -> str:
    environment = {name: os.environ[name] for name in KEPT_VARIABLES if name in os.environ}
    homes = ("HOME", "USERPROFILE", "APPDATA", "PATH", "XDG_RUNTIME_DIR", "TMPDIR", "TEMP")
    environment |= dict.fromkeys(homes, str(folder)) | {"LANG": "C.UTF-8"}
    done = subprocess.run(
        [program, *map(str, words)], cwd=folder, env=environment, capture_output=True, timeout=300
    )
    if (done.returncode, bool(done.stderr)) != (damaged, damaged):
        sys.exit(f"{words}: status {done.returncode}\n{done.stderr.decode(errors='replace')}")
    return done.stdout.decode()


def main(program: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        model = shutil.copytree(FIXTURES / "keras2-tf215", folder / "a modèl")
        others = ("serving-repo", "all-dtypes", "keras3-files/classifier.keras", "chunked/zstd")
        others += ("../values/run-diverged", "../values/text-keras3/model.keras")
        visited = call(
            program, folder, model.as_uri(), *(FIXTURES / o for o in others), "--self-test"
        )
        if missed := set(PANELS.split()) - set(visited.replace(",", "").replace(":", "").split()):
            sys.exit(f"These were not visited: {sorted(missed)}")
        shown = json.loads(call(program, folder, "show", model, "--json"))
        if "serving_default" not in shown["meta_graphs"][0]["signatures"]:
            sys.exit(f"show gave {shown}")
        for command in ("check", "objects", "sizes", "request", "summary", "scan"):
            json.loads(call(program, folder, command, model, "--json"))
        json.loads(call(program, folder, "tensors", FIXTURES / "all-dtypes", "--stats", "--json"))
        call(program, folder, "timeline", FIXTURES.parent / "values" / "run-healthy")
        call(program, folder, "vocabulary", FIXTURES / "text-lookup")
        call(program, folder, "picture", model, "--out", "picture.png")
        call(program, folder, "edit", model, "--out", "edited", "--rename-input", "image=x")
        call(program, folder, "edit", model, "--out", "frozen.pb", "--freeze")
        call(program, folder, "tensors", model, "--out", "weights.safetensors")
        call(program, folder, "vocabulary", FIXTURES / "../values/text-keras2", "--text", "film")
        call(program, folder, "predict", FIXTURES / "../values/text-keras2", "--text", "A film!")
        (folder / "tokenizer.json").write_text(json.dumps(TOKENIZER))
        sentence = ("--text", "good soup", "--tokenizer", "tokenizer.json")
        call(program, folder, "predict", FIXTURES / "../production/bert/saved_model", *sentence)
        sample = ("--inputs", EXAMPLE / "sample.png", "--json")
        answer = json.loads(call(program, folder, "predict", EXAMPLE / "image-classifier", *sample))
        if answer["top"][0]["label"] != "star":
            sys.exit(f"The sample picture was taken for {answer['top']}")
        # Without a working child process, this file would hang the program.
        data = (FIXTURES / "keras3-files" / "classifier.h5").read_bytes()
        at = data.index(b"GCOL") + 16
        (folder / "hangs.h5").write_bytes(data[:at] + bytes(16) + data[at + 16 :])
        json.loads(call(program, folder, "tensors", "hangs.h5", "--json", damaged=True))
    print(f"{program.name}: every panel and command ran cleanly")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
