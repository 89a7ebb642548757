"""Put random faults into the source, one at a time, and list those that no test notices.

    pytest -n auto --cov=savedmodel_explorer --cov-context=test --cov-report=
    python tests/mutation/run.py COUNT [--seed N] [--area NAME] [--again REPORT]

The first line needs pytest-cov, and notes which tests reach each line. The second tries COUNT
faults in each area, on a copy of the package, and prints one line of JSON for each.
A fault counts as noticed if one of those tests fails within 20 seconds.
"""

import argparse
import ast
import copy
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import coverage

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = ROOT / "desktop" / "savedmodel_explorer"
AREAS = {
    "flow": ["model/flow"],
    "network": ["model/network", "model/keras"],
    "kernels": ["inference/kernels", "inference/layers"],
    "scan": ["analysis/safety"],
    "diff": ["analysis/diff"],
    "edit": ["editing"],
}
SWAPS = [
    (ast.Lt, ast.LtE),
    (ast.Gt, ast.GtE),
    (ast.Eq, ast.NotEq),
    (ast.In, ast.NotIn),
    (ast.Is, ast.IsNot),
    (ast.And, ast.Or),
    (ast.Add, ast.Sub),
    (ast.Mult, ast.FloorDiv),
]
OTHER_OPERATOR = dict(SWAPS) | {second: first for first, second in SWAPS} | {ast.Div: ast.Mult}
NEAREST_TESTS = {
    "model/": ("tests/model/", "tests/inference/test_kernels"),
    "inference/": ("tests/inference/",),
    "analysis/safety/": ("tests/analysis/safety/",),
    "analysis/diff/": ("tests/analysis/diff/",),
    "editing/": ("tests/editing/",),
}
SECONDS_PER_FAULT, SECONDS_PER_TEST = 20, 60


class Fault(NamedTuple):
    file: str
    line: int
    before: str
    after: str


def changed(node):
    """Return a faulty copy of an expression or a statement, or None if we know no fault for it."""
    if isinstance(node, ast.Compare) and type(node.ops[0]) in OTHER_OPERATOR:
        faulty = copy.copy(node)
        faulty.ops = [OTHER_OPERATOR[type(node.ops[0])](), *node.ops[1:]]
        return faulty
    if isinstance(node, ast.BoolOp | ast.BinOp | ast.AugAssign) and type(node.op) in OTHER_OPERATOR:
        faulty = copy.copy(node)
        faulty.op = OTHER_OPERATOR[type(node.op)]()
        return faulty
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not | ast.USub):
        return node.operand
    if isinstance(node, ast.Constant) and isinstance(node.value, bool):
        return ast.Constant(not node.value)
    if isinstance(node, ast.Constant) and isinstance(node.value, int):
        return ast.Constant(node.value + 1)
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        return ast.Pass()
    return None


def faults_in(file):
    """Map each possible fault in the functions of a file to the node that it replaces."""
    tree = ast.parse((PACKAGE / file).read_text())
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    statements = (statement for function in functions for statement in function.body)
    faults = {}
    for node in (node for statement in statements for node in ast.walk(statement)):
        if faulty := changed(node):
            faults[Fault(file, node.lineno, ast.unparse(node), ast.unparse(faulty))] = node
    return faults


def source_with(fault):
    node = faults_in(fault.file)[fault]
    lines = (PACKAGE / fault.file).read_bytes().splitlines(keepends=True)
    head = b"".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
    tail = lines[node.end_lineno - 1][node.end_col_offset :] + b"".join(lines[node.end_lineno :])
    text = fault.after if isinstance(node, ast.stmt) else f"({fault.after})"
    return head + text.encode() + tail


def tests_that_reach(fault, reached):
    """List the tests that run the fault's line, with the nearest first."""
    contexts = reached.contexts_by_lineno(str(PACKAGE / fault.file)).get(fault.line, [])
    tests = {context.rpartition("|")[0] for context in contexts} - {""}
    nearest = next(near for folder, near in NEAREST_TESTS.items() if fault.file.startswith(folder))
    return sorted(tests, key=lambda test: (not test.startswith(nearest), test))


def is_noticed(fault, tests):
    if not tests:
        return False
    with tempfile.TemporaryDirectory() as folder:
        copied = shutil.copytree(PACKAGE, Path(folder, "desktop", PACKAGE.name))
        for name in ("resources", "docs"):
            Path(folder, name).symlink_to(ROOT / name)
        (copied / fault.file).write_bytes(source_with(fault))
        Path(folder, "tests").write_text("\n".join(tests))
        words = [sys.executable, "-m", "pytest", "-x", f"--timeout={SECONDS_PER_TEST}"]
        words.append(f"--session-timeout={SECONDS_PER_FAULT}")
        done = subprocess.run(
            [*words, f"--basetemp={folder}/scratch", f"@{folder}/tests"],
            cwd=ROOT,
            env=os.environ | {"PYTHONPATH": str(copied.parent)},
            capture_output=True,
            text=True,
        )
    if done.returncode > 1:
        sys.exit(f"The tests could not run with {fault}:\n{done.stdout[-800:]}{done.stderr[-800:]}")
    return "\nFAILED " in done.stdout or "\nERROR " in done.stdout


def try_fault(tests_of, fault):
    outcome = {"noticed": is_noticed(fault, tests_of[fault]), "tests": len(tests_of[fault])}
    print(json.dumps(outcome | fault._asdict()), flush=True)


def random_faults(area, count, seed):
    paths = sorted(path for folder in AREAS[area] for path in (PACKAGE / folder).rglob("*.py"))
    files = (path.relative_to(PACKAGE).as_posix() for path in paths)
    faults = [fault for file in files for fault in faults_in(file)]
    return random.Random(seed).sample(faults, count)


def survivors_in(report):
    rows = map(json.loads, report.read_text().splitlines())
    return [Fault(*map(row.get, Fault._fields)) for row in rows if not row["noticed"]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--area", choices=AREAS, action="append")
    parser.add_argument("--again", type=Path, help="try the survivors of an earlier report")
    options = parser.parse_args()
    if options.again:
        faults = survivors_in(options.again)
    else:
        areas = options.area or AREAS
        faults = [f for area in areas for f in random_faults(area, options.count, options.seed)]
    reached = coverage.CoverageData(ROOT / ".coverage")
    reached.read()
    tests_of = {fault: tests_that_reach(fault, reached) for fault in faults}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(partial(try_fault, tests_of), faults))


if __name__ == "__main__":
    main()
