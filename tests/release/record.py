"""Add today's interface to the record of what is released. Nothing is ever taken out of it.

    PYTHONPATH=tests TENSORFLOW_PYTHON=tf/bin/python python tests/release/record.py

To pin a new answer, add its call below and run this.
"""

import json

from support import call, interface

RANKER = "@made/serving-repo/ranker"
TRANSFORMER = "@networks/transformer-keras3/export"
PAIRS = "@made/restore-pairs"
PREDICTIONS = "@predictions"
CALLS = [
    "show @made/keras2-tf215 --list_ops",
    "show --dir @made/tf1-two-graphs --tag_set train --all",
    "show @made/multi-shard --signature_def serving_default",
    "show @made/example-input",
    "show @made/serving-repo",
    "show @made/guide-checkpoints",
    "show @made/keras3-files",
    "show @made/tf1-checkpoint/model.ckpt-5.meta",
    "show @faulty/model-file-corrupt",
    "show @made/absent",
    "show --unknown",
    "objects @made/debug-info --raw",
    "objects @made/guide-checkpoints",
    "objects @faulty/model-file-corrupt",
    "tensors @made/all-dtypes --stats --hash",
    "tensors @faulty/shard-missing",
    "tensors @faulty/variables-missing",
    "tensors @made/debug-info --key hidden/bias",
    "tensors @made/debug-info --key hidden/bias --out %bias.csv",
    "tensors @made/debug-info --key hidden/bias --out %taken.npy",
    "tensors @made/debug-info --key hidden/bias --out %taken.npy --overwrite",
    "tensors @made/debug-info --out %all.npz",
    "tensors @made/keras3-files/classifier.keras --key layers/dense/vars/0",
    "check @made/serving-repo",
    "check @made/keras2-tf215 --quick --runtime 2.0 --report %report.html",
    "check @made/keras2-tf215 --report %taken.html",
    "check @made/keras2-tf215 --report %taken.html --overwrite",
    "check @faulty/stale-shard --fail-on warning",
    "check @faulty/static-batch --fail-on info",
    "check @faulty/checksum-mismatch",
    "check @faulty/checksum-mismatch --ignore checksum-mismatch",
    "check @faulty/python-op",
    "check @faulty/dangling-node-id",
    "check @faulty/variables-mismatch",
    f"diff {RANKER}/1 {RANKER}/1",
    f"diff {RANKER}/1 {RANKER}/2",
    f"diff {RANKER}/1 {RANKER}/2 --fail-on breaking",
    f"diff {RANKER}/2 {RANKER}/10 --fail-on breaking --tag_set serve",
    "diff @made/name-drift/a @made/name-drift/b",
    "diff @made/text-lookup @made/keras2-tf215",
    "diff @made/guide-checkpoints/ckpt-8 @made/guide-checkpoints/ckpt-10",
    "diff @faulty/shard-missing @faulty/shard-missing",
    *(f"match {PAIRS}/saved {PAIRS}/{name}" for name in ("saved", "no-head", "grown", "wider")),
    f"match {PAIRS}/saved {PAIRS}/wrapped",
    "match @made/tf1-checkpoint @made/tf1-checkpoint",
    f"diff {RANKER}/1 {RANKER}/2 --quick",
    "match @loading/weights-do-not-fit/wider.weights.h5 @loading/weights-do-not-fit/model.keras",
    "summary @made/keras2-tf215 --ops",
    "summary @made/keras3-files/classifier.keras --input_shape 1,8,8,1",
    "summary @faulty/model-file-corrupt",
    "summary @networks/segmenter-keras3/model.keras --all",
    "sizes @made/keras2-tf215 --top 1",
    "sizes @made/keras3-export",
    "sizes @made/text-lookup",
    "sizes @faulty/stale-shard",
    "sizes @faulty/shard-missing",
    "request @made/keras2-tf215 --format grpc",
    "request @made/example-input",
    "request @made/multi-shard --signature_def absent",
    "request @made/keras2-tf215 --format powershell --warmup %warmup",
    "request @made/keras3-files/classifier.keras",
    f"request {TRANSFORMER} --validate @errors/request-fits.json",
    f"request {TRANSFORMER} --validate @errors/request-wrong-key.json",
    "check @loading/custom-objects/loss.keras",
    "scan @made/debug-info",
    "scan @risks",
    "scan @faulty/model-file-corrupt",
    f"explain {TRANSFORMER} @errors/id-out-of-range.txt",
    f"explain {TRANSFORMER} @errors/unrelated.txt",
    "timeline @values/run-healthy",
    "timeline @values/run-diverged",
    "vocabulary @values/text-keras2 --find film --nearest 2",
    "vocabulary @values/text-keras3/model.keras --find WAS",
    "vocabulary @values/text-keras2 --out %projector",
    "picture @made/keras2-tf215 --out %picture.svg",
    "edit @made/keras2-tf215 --out %copy --rename-input image=x --strip-training-state",
    "edit @made/keras2-tf215 --out %copy --drop-signature absent",
    "edit @faulty/stale-shard --out %copy --fix --dry-run",
    f"edit {TRANSFORMER} --out %frozen.pb --freeze",
    f"edit {TRANSFORMER} --out %copy --keep-only serve",
    "edit @networks/recurrent-keras3/model.keras --out %cut.keras --cut-at both_ways",
    "edit @networks/segmenter-keras3/export --out %copy --input-shape image=1,8,8,3",
    "edit @converting/running-total --out %frozen.pb --freeze",
    "tensors @made/debug-info --out %all.safetensors",
    "check @converting/gelu-exact --for tflite --for onnx",
    "check @converting/three-heads --for tflite",
    f"diff {RANKER}/1 {RANKER}/2 --report %report.html",
    "diff @production/bert/hub @production/bert-tuned/hub",
    "show @production/bert/hub",
    "summary @production/bert/saved_model",
    "vocabulary @values/text-keras2 --text film",
    f"predict {PREDICTIONS}/trained-image-classifier/model.keras --seed 1 --layers --csv %a.csv",
    f"predict {RANKER}/1 --seed 1 --compare {RANKER}/2 --layer hidden --outdir %out",
    f"predict {PREDICTIONS}/nan-weight/model.keras --seed 1",
    f"predict {PREDICTIONS}/negative-variance/model.keras --timeout 100 --memory 2",
    "predict @faulty/python-op",
]
CALLS_WITH_TENSORFLOW = [
    "run @made/multi-shard --python TENSORFLOW --seed 1 --twice --outdir %out --timeout 200",
    f"run {RANKER}/1 --python TENSORFLOW --seed 1 --compare {RANKER}/2",
]
API_ANSWERS = [
    "explorer.open(MADE / 'keras2-tf215').signatures",
    "explorer.open(MADE / 'tf1-two-graphs', 'train').tags",
    "explorer.open(MADE / 'guide-checkpoints').objects()",
    "explorer.open(MADE / 'all-dtypes').tensors(stats=True, sha256=True)",
    "explorer.open(FAULTY / 'shard-missing').tensors()",
    "explorer.open(FAULTY / 'checksum-mismatch').check()",
    "explorer.open(FAULTY / 'model-file-corrupt').problems",
    "explorer.open(MADE / 'debug-info').concrete_functions()",
    "explorer.open(MADE / 'debug-info').sizes()",
    "explorer.open(MADE / 'example-input').request()",
    "explorer.open(MADE / 'keras3-export').summary()",
    "explorer.open(MADE / 'keras2-tf215').loaders()",
    "explorer.open(FAULTY / 'python-op').scan()",
    "explorer.open(MADE / 'text-lookup').vocabulary(id=0)",
    "explorer.open(MADE / 'debug-info').validate_request('{}')",
    "explorer.open(MADE / 'debug-info').predict(seed=1, layers=True)",
    "explorer.open(MADE / 'text-lookup').converters()",
    "explorer.open(MADE / 'text-lookup').check(converters=['tflite'])",
    "explorer.show(MADE / 'serving-repo')",
    "explorer.check(FAULTY / 'shard-missing')",
    "explorer.diff(MADE / 'name-drift/a', MADE / 'name-drift/b')",
    "explorer.match(MADE / 'restore-pairs/saved', MADE / 'restore-pairs/grown')",
]
ON_EVERY_MODEL = ["show", "show --all", "objects", "tensors --stats --hash", "check", "sizes"]
ON_EVERY_MODEL += ["request", "diff", "match"]


def main():
    record = json.loads(interface.RECORD.read_text()) if interface.RECORD.exists() else {}

    def add(section, name, facts):
        known = record.setdefault(section, {}).get(name, [])
        record[section][name] = sorted({*known, *facts})

    add("declared", "flags", interface.flag_facts())
    add("declared", "codes", interface.code_facts())
    add("declared", "api", interface.api_facts())
    for section, lines in (("calls", CALLS), ("calls with tensorflow", CALLS_WITH_TENSORFLOW)):
        for line in lines:
            add(section, line, interface.call_facts(line))
    for expression in API_ANSWERS:
        add("api answers", expression, interface.api_answer_facts(expression))
    for model in interface.EVERY_MODEL:
        statuses = record.setdefault("statuses", {}).setdefault(model, {})
        for command in ON_EVERY_MODEL:
            statuses.setdefault(command, call(*interface.words_for(command, model)).status)
    interface.RECORD.write_text(json.dumps(record, indent=0) + "\n")


if __name__ == "__main__":
    main()
