"""Layers that run a cell, or another layer, at each step of a sequence."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from savedmodel_explorer.inference.declaring import Function, Unsupported, Value
from savedmodel_explorer.inference.kernels import windows
from savedmodel_explorer.inference.kernels.arithmetic import matmul
from savedmodel_explorer.inference.layers.convolution import window_of
from savedmodel_explorer.inference.layers.table import Run, layer

States = list[Value]
MASKS_DROPPED_FROM = (3, 16)
"""From this release on, these layers use a mask and do not hand it on."""


class Cell(NamedTuple):
    """A recurrent cell, split into the work on its inputs and the work of each step."""

    project: Function
    """A function that computes what the inputs add to the gates, for all steps at once."""
    step: Callable[[Value, States], States]
    """A function that gives the next states, the first of which is the output."""
    state_count: int


def _keras_1_weights(run: Run, order: str) -> list[Value]:
    """Keras 1 keeps three weights for each gate, in an order of its own."""
    stored = run.weights()
    positions = {"LSTM": (0, 2, 1, 3), "GRU": (0, 1, 2)}[order]
    return [
        np.concatenate([stored[3 * gate + part] for gate in positions], -1) for part in range(3)
    ]


def _dense_cell(
    kind: str, weights: list[Value], activation: Function, gate: Function, reset_after: bool
) -> Cell:
    kernel, recurrent, *rest = weights
    bias = rest[0] if rest else np.zeros(kernel.shape[1], kernel.dtype)
    units = len(recurrent)
    first_bias, second_bias = bias if bias.ndim == 2 else (bias, 0)

    def simple(given: Value, states: States) -> States:
        return [activation(given + states[0] @ recurrent)]

    def gru(given: Value, states: States) -> States:
        (old,) = states
        inner = old @ recurrent + second_bias if reset_after else old @ recurrent[:, : 2 * units]
        update, reset = np.split(gate(given[:, : 2 * units] + inner[:, : 2 * units]), 2, 1)
        carried = (
            reset * inner[:, 2 * units :]
            if reset_after
            else (reset * old) @ recurrent[:, 2 * units :]
        )
        return [update * old + (1 - update) * activation(given[:, 2 * units :] + carried)]

    def lstm(given: Value, states: States) -> States:
        return _lstm_step(given + states[0] @ recurrent, states[1], activation, gate)

    step = {"SimpleRNN": simple, "GRU": gru, "LSTM": lstm}[kind]
    state_count = 2 if kind == "LSTM" else 1
    return Cell(lambda x: matmul(x, kernel) + first_bias, step, state_count)


def _lstm_step(gates: Value, memory: Value, activation: Function, gate: Function) -> States:
    taken, kept, fresh, given = np.split(gates, 4, -1)
    memory = gate(kept) * memory + gate(taken) * activation(fresh)
    return [gate(given) * activation(memory), memory]


def _unrolled(
    cell: Cell, x: Value, mask: Value, states: States, gates: int, zeroes_masked: bool
) -> tuple[Value, States]:
    """Return every step's output, and the last states. A masked step keeps the states."""
    given = cell.project(x)
    blank = np.zeros((len(x), *given.shape[2:-1], given.shape[-1] // gates), given.dtype)
    if not states:
        states = [blank] * cell.state_count
    outputs = []
    last = blank
    for number in range(x.shape[1]):
        fresh = cell.step(given[:, number], states)
        if mask is None:
            states, last = fresh, fresh[0]
        else:
            counts = mask[:, number].reshape(-1, *(1,) * (blank.ndim - 1))
            states = [np.where(counts, new, old) for new, old in zip(fresh, states, strict=True)]
            last = np.where(counts, fresh[0], blank if zeroes_masked else last)
        outputs.append(last)
    return np.stack(outputs, 1), states


def _mask_in_use(run: Run, initial_state: Value) -> Value:
    """Keras 3 gives a layer the mask of its input only if that is the call's one tensor."""
    return (
        None if run.is_keras_3 and initial_state is not None and not run.is_mask_given else run.mask
    )


def _hand_on_mask(run: Run, mask: Value) -> None:
    if mask is not None and run.is_keras_3 and not mask.all():
        run.engine.note(
            "Releases of Keras 3 differ in how far a mask travels; the file's own is followed."
        )
    run.output_mask = mask if run.engine.release < MASKS_DROPPED_FROM else None


def _recur(
    run: Run,
    cells: list[tuple[Cell, int]],
    x: Value,
    initial_state: Value,
    return_sequences: bool,
    return_state: bool,
    go_backwards: bool,
    zeroes_masked: bool,
) -> Value:
    """Run a stack of cells, each with its count of gates. Keras 2 has states among the inputs."""
    if isinstance(x, list):
        x, *initial_state = x
    if isinstance(initial_state, list):
        waiting = initial_state
    elif initial_state is None:
        waiting = []
    else:
        waiting = [initial_state]
    x = run.floats(x)
    mask = _mask_in_use(run, initial_state)
    finals = []
    if go_backwards:
        x = x[:, ::-1]
        if mask is not None:
            mask = mask[:, ::-1]
    for cell, gates in cells:
        own, waiting = waiting[: cell.state_count], waiting[cell.state_count :]
        x, states = _unrolled(cell, x, mask, own, gates, zeroes_masked and return_sequences)
        finals += states
    if return_sequences:
        _hand_on_mask(run, run.mask)
    output = x if return_sequences else x[:, -1]
    return [output, *finals] if return_state else output


_GATES = {"SimpleRNN": 1, "GRU": 3, "LSTM": 4}


@layer("SimpleRNN GRU LSTM")
def _recurrent(
    run: Run,
    x: Value,
    initial_state: Value = None,
    *,
    units: int,
    activation: Function,
    recurrent_activation: Function = np.tanh,
    use_bias: bool = True,
    reset_after: bool = False,
    return_sequences: bool = False,
    return_state: bool = False,
    go_backwards: bool = False,
    zero_output_for_mask: bool = False,
    time_major: Literal[False] = False,
) -> Value:
    weights = run.weights()
    if len(weights) > 3:
        weights = _keras_1_weights(run, run.kind)
    cells = [
        (
            _dense_cell(run.kind, weights, activation, recurrent_activation, reset_after),
            _GATES[run.kind],
        )
    ]
    return _recur(
        run,
        cells,
        x,
        initial_state,
        return_sequences,
        return_state,
        go_backwards,
        zero_output_for_mask,
    )


@layer("SimpleRNNCell GRUCell LSTMCell")
def cell_settings(
    run: Run,
    *,
    units: int,
    activation: Function,
    recurrent_activation: Function = np.tanh,
    use_bias: bool = True,
    reset_after: bool = False,
) -> Value:
    """Return a cell's two activations, its reset_after, and its number of weights.

    A cell is run by the RNN layer that holds it. This declares the settings that it knows.
    """
    weight_count = 2 + use_bias
    return activation, recurrent_activation, reset_after, weight_count


@layer("RNN")
def _holder(
    run: Run,
    x: Value,
    initial_state: Value = None,
    *,
    cell: list[tuple[str, dict[str, Any]]],
    return_sequences: bool = False,
    return_state: bool = False,
    go_backwards: bool = False,
    zero_output_for_mask: bool = False,
    time_major: Literal[False] = False,
) -> Value:
    def cells() -> Iterator[tuple[Cell, int]]:
        weights = run.weights()
        for class_name, settings in cell:
            activation, gate, reset_after, count = cell_settings(run, **settings)
            kind = class_name.removesuffix("Cell")
            own, weights = weights[:count], weights[count:]
            yield _dense_cell(kind, own, activation, gate, reset_after), _GATES[kind]

    if return_state and len(cell) > 1:
        raise Unsupported("the states of stacked cells")
    return _recur(
        run,
        list(cells()),
        x,
        initial_state,
        return_sequences,
        return_state,
        go_backwards,
        zero_output_for_mask,
    )


@layer("ConvLSTM#D")
def _convolutional(
    run: Run,
    x: Value,
    initial_state: Value = None,
    *,
    filters: int,
    kernel_size: Any,
    strides: Any,
    padding: Literal["valid", "same"],
    activation: Function,
    recurrent_activation: Function,
    dilation_rate: Any = 1,
    data_format: Literal["channels_last"] = "channels_last",
    use_bias: bool = True,
    return_sequences: bool = False,
    return_state: bool = False,
    go_backwards: bool = False,
    zero_output_for_mask: bool = False,
    time_major: Literal[False] = False,
) -> Value:
    kernel, recurrent, *bias = run.weights()

    def project(values: Value) -> Value:
        frames = values.reshape(-1, *values.shape[2:])
        result = windows.convolve(
            frames, kernel, window_of(frames, kernel_size, strides, dilation_rate, padding)
        )
        return result.reshape(*values.shape[:2], *result.shape[1:]) + sum(bias)

    def step(given: Value, states: States) -> States:
        inner = windows.convolve(states[0], recurrent, window_of(given, kernel_size, 1, 1, "same"))
        return _lstm_step(given + inner, states[1], activation, recurrent_activation)

    return _recur(
        run,
        [(Cell(project, step, 2), 4)],
        x,
        initial_state,
        return_sequences,
        return_state,
        go_backwards,
        zero_output_for_mask,
    )


@layer("Bidirectional")
def _bidirectional(
    run: Run,
    x: Value,
    initial_state: Value = None,
    *,
    layer: Any,
    backward_layer: Any = None,
    merge_mode: Literal["concat", "sum", "mul", "ave", None] = None,
) -> Value:
    if isinstance(x, list):
        x, *initial_state = x
    half = len(initial_state or ()) // 2
    results = []
    settings = run.layer.layers[0].settings
    is_sequence = bool(settings.get("return_sequences"))
    for position, inner in enumerate(run.layer.layers):
        # Keras 2 stores only the forward layer, and turns a copy of it round.
        options = {
            "go_backwards": bool(settings.get("go_backwards")) != bool(position),
            "zero_output_for_mask": is_sequence,
            "initial_state": initial_state[position * half :][:half] if half else None,
            "mask": _mask_in_use(run, initial_state),
        }
        result = run.engine.call(inner, [x], options)
        results.append(result if isinstance(result, list) else [result])
    (forward, *forward_states), (backward, *backward_states) = results
    if is_sequence:
        backward = backward[:, ::-1]
        _hand_on_mask(run, run.mask)
    merges: dict[str | None, Callable[[], list[Value]]] = {
        "concat": lambda: [np.concatenate([forward, backward], -1)],
        "sum": lambda: [forward + backward],
        "mul": lambda: [forward * backward],
        "ave": lambda: [(forward + backward) / 2],
        None: lambda: [forward, backward],
    }
    outputs = [*merges[merge_mode](), *forward_states, *backward_states]
    return outputs if len(outputs) > 1 else outputs[0]


@layer("TimeDistributed")
def _time_distributed(run: Run, x: Value, *, layer: Any) -> Value:
    def folded(values: Value) -> Value:
        return values.reshape(-1, *values.shape[2:])

    if isinstance(x, list) or (run.mask is not None and run.mask.ndim > 2):
        raise Unsupported("several inputs, or a mask within each step")
    result = run.engine.call(run.layer.layers[0], [folded(x)], {})
    if isinstance(result, list | dict) or run.engine.mask_of(result) is not None:
        raise Unsupported("a layer inside that gives several tensors or a mask")
    _hand_on_mask(run, run.mask)
    return result.reshape(*x.shape[:2], *result.shape[1:])
