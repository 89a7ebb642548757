"""Each of these returns a function that makes a changed model in a folder."""

import os
import shutil

from support import FIXTURES, MADE
from support.building import SHARD, copy_of, editing, editing_function, write_checkpoint


def changed(name, change):
    def make(folder):
        model = copy_of(name, folder)
        change(model)
        return model

    return make


def edited(name, change):
    def edit(model):
        with editing(model) as meta:
            change(meta)

    return changed(name, edit)


def with_op(op_type, **texts):
    def edit(model):
        with editing_function(model, "__inference_serve") as function:
            op = function.node_def.add(name="added", op=op_type)
            for name, text in texts.items():
                op.attr[name].s = text

    return changed("debug-info", edit)


def with_file(name, file, content=b"x"):
    def add(model):
        (model / file).parent.mkdir(parents=True, exist_ok=True)
        (model / file).write_bytes(content)

    return changed(name, add)


def sound(name):
    return lambda folder: copy_of(name, folder)


def aged(seconds):
    def age(model):
        then = (model / SHARD).stat().st_mtime - seconds
        os.utime(model / "saved_model.pb", (then, then))

    return changed("debug-info", age)


def versions(*pairs):
    def make(folder):
        for source, name in pairs:
            shutil.copytree(MADE / "serving-repo" / "ranker" / source, folder / "ranker" / name)
        return folder / "ranker"

    return make


def state(text):
    return with_file("guide-checkpoints", "checkpoint", text.encode())


def with_twins(values):
    twins = dict.fromkeys("ab", values.astype("float32").reshape(8, -1))
    return changed("tf1-two-graphs", lambda m: write_checkpoint(m / "variables/variables", twins))


def fixture(path):
    return lambda folder: FIXTURES / path


def edited_fixture(path, change):
    def make(folder):
        with editing(model := copy_of(path, folder, FIXTURES)) as meta:
            change(meta)
        return model

    return make


def served_with(config):
    def make(folder):
        versions(("1", "1"), ("2", "2"))(folder)
        entry = f"model_config_list {{ config {{ name: 'ranker' {config} }} }}"
        (folder / "models.config").write_text(entry)
        return folder

    return make


def renamed(path, name):
    return lambda folder: shutil.copyfile(FIXTURES / path, folder / name)


def nested(depth):
    def make(folder):
        for place in ("near", "/".join("d" * depth)):
            copy_of("debug-info", folder / place)
        return folder

    return make


def hub_with(name, text, source="bert/hub"):
    """Make a copy of a pretrained model's folder in which one file has this text."""

    def make(folder):
        copy = shutil.copytree(FIXTURES / "production" / source, folder / "hub")
        (copy / name).write_text(text)
        return copy

    return make
