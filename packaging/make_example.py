"""Train the bundled example, which tells four drawn shapes apart, and draw its sample.

Usage: python packaging/make_example.py, with TensorFlow 2.22, tf_keras and Pillow.
"""

import math
import shutil
from pathlib import Path

import numpy as np
import tf_keras as keras
from PIL import Image, ImageDraw

FOLDER = Path(__file__).parents[1] / "resources" / "example"
SHAPES = ("circle", "square", "triangle", "star")
SIDE = 32
rng = np.random.default_rng(0)


def corners(shape: str) -> list[tuple[float, float]]:
    """List the corners of a shape, as angles and distances from its centre."""
    count = {"circle": 48, "square": 4, "triangle": 3, "star": 10}[shape]
    return [
        (2 * math.pi * n / count, 0.45 if shape == "star" and n % 2 else 1) for n in range(count)
    ]


def drawn(shape: str, side: int) -> Image.Image:
    """Draw a shape of any size, place, angle and colours, filled or in outline."""
    dark, light = rng.integers(0, 120, 3), rng.integers(150, 256, 3)
    ink, paper = (tuple(map(int, colour)) for colour in rng.permutation([dark, light]))
    image, radius = Image.new("RGB", (256, 256), paper), rng.uniform(65, 120)
    (x, y), turn = rng.uniform(radius, 256 - radius, 2), rng.uniform(0, 2 * math.pi)
    points = [
        (x + radius * far * math.cos(turn + angle), y + radius * far * math.sin(turn + angle))
        for angle, far in corners(shape)
    ]
    if rng.random() < 0.6:
        ImageDraw.Draw(image).polygon(points, ink)
    else:
        ImageDraw.Draw(image).line([*points, points[0]], ink, int(rng.integers(5, 16)), "curve")
    return image.resize((side, side), Image.Resampling.BILINEAR)


def examples(count: int) -> tuple[np.ndarray, np.ndarray]:
    labels = rng.integers(len(SHAPES), size=count)
    return np.float32([drawn(SHAPES[label], SIDE) for label in labels]), labels


def network() -> keras.Model:
    layers = keras.layers
    image = keras.Input((SIDE, SIDE, 3), name="image")
    x = layers.Rescaling(1 / 255, name="scale")(image)
    x = layers.Conv2D(12, 3, padding="same", use_bias=False, name="stem")(x)
    x = layers.ReLU(name="stem_relu")(layers.BatchNormalization(name="stem_norm")(x))
    x = layers.MaxPooling2D(name="halve")(x)
    x = layers.Conv2D(24, 3, padding="same", activation="relu", name="edges")(x)
    x = layers.MaxPooling2D(name="halve_again")(x)
    corners = layers.Conv2D(24, 3, padding="same", activation="relu", name="corners")(x)
    x = layers.Add(name="skip")([x, corners])
    x = layers.Conv2D(32, 3, activation="relu", name="outlines")(x)
    x = layers.GlobalMaxPooling2D(name="pool")(x)
    shape = layers.Dense(len(SHAPES), "softmax", name="shape")(x)
    return keras.Model(image, shape, name="shape_classifier")


def main() -> None:
    keras.utils.set_random_seed(0)
    model, unseen = network(), examples(2000)
    steps = keras.optimizers.schedules.CosineDecay(4e-3, 10 * 24_000 // 64)
    model.compile(keras.optimizers.Adam(steps), "sparse_categorical_crossentropy", ["accuracy"])
    model.fit(*examples(24_000), batch_size=64, epochs=10, validation_data=unseen, verbose=2)
    trained = network()  # This copy has no optimizer or metrics to save.
    trained.set_weights(model.get_weights())
    shutil.rmtree(FOLDER)
    trained.save(FOLDER / "image-classifier")
    (FOLDER / "labels.txt").write_text("".join(f"{shape}\n" for shape in SHAPES))
    drawn("star", 128).save(FOLDER / "sample.png")


if __name__ == "__main__":
    main()
