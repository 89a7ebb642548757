"""Compare `summary` and `predict` with Keras, on the models that make_applications.py wrote.

python tests/benchmarks/applications.py APPLICATIONS_DIR
"""

import json
import sys
from pathlib import Path

import numpy as np

import savedmodel_explorer as explorer
from savedmodel_explorer.analysis.predicting.comparing import relative_error
from savedmodel_explorer.analysis.predicting.runner import Runner
from savedmodel_explorer.model.opening import open_document

TOLERANCE = 1e-3


def misfits(truth, summary, is_traced):
    for key in ("parameters", "trainable_parameters"):
        if summary[key] != truth[key]:
            yield f"{key} is {summary[key]}, not {truth[key]}"
    layers = {layer["name"]: layer for layer in summary["layers"]}
    for wanted in truth["layers"]:
        layer = layers.get(wanted["name"])
        if layer is None:
            # A layer that does nothing at inference leaves no op in an export.
            is_idle = wanted["class"] in ("Dropout", "Activation", "Identity", "StochasticDepth")
            if not (is_traced and is_idle):
                yield f"{wanted['name']} is missing"
            continue
        layer["weights"] = [weight["name"].rpartition("/")[2] for weight in layer["weights"]]
        layer["inputs"] = sorted(name for name in layer["inputs"] if name in wanted["inputs"])
        keys = ("output_shapes", "parameters") if is_traced else wanted
        for key in (key for key in keys if layer[key] != wanted[key]):
            yield f"{wanted['name']}: {key} is {layer[key]}, not {wanted[key]}"


def layer_errors(path, answers):
    """Give each layer's relative error. An export is compared only where it tells the layer."""
    runner, errors = Runner(open_document(path), None), {}

    def compare(layer_path, arrays):
        if not layer_path[1:] and (wanted := answers.get(layer_path[0])) is not None:
            spaced = (x.ravel()[:: max(1, x.size // 997)] for x in arrays)
            fitting = [relative_error(x, wanted) for x in spaced if x.shape == wanted.shape]
            errors[layer_path[0]] = min(fitting, default=np.inf)

    runner.run({runner.call.inputs[0].key: answers["the input"]}, compare)
    return errors


def main():
    counts = {"models": 0, "layers": 0, "misfits": 0, "outputs compared": 0}
    for recorded in sorted(Path(sys.argv[1]).glob("*/NETWORKS.json")):
        truth, costs = json.loads(recorded.read_text()), set()
        for name in ("model.keras", "export"):
            with explorer.open(recorded.parent / name) as model:
                summary = model.summary()
            costs.add(summary["multiply_adds"])
            wrong = list(misfits(truth, summary, name == "export"))
            answers = dict(np.load(recorded.with_name("ANSWERS.npz")))
            errors = layer_errors(recorded.parent / name, answers)
            wrong += [f"{key} is off by {x:.0e}" for key, x in errors.items() if x > TOLERANCE]
            counts["outputs compared"] += len(errors)
            counts["misfits"] += len(wrong)
            if wrong:
                print(f"{recorded.parent.name}/{name}: {len(wrong)}, such as {wrong[:3]}")
        if len(costs) > 1:
            print(f"{recorded.parent.name}: the two forms give multiply-adds of {costs}")
        counts["models"] += 1
        counts["layers"] += len(truth["layers"])
    print(counts)
    return int(bool(counts["misfits"]) or not counts["models"])


if __name__ == "__main__":
    sys.exit(main())
