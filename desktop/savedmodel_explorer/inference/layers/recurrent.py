"""Layers that run a cell, or another layer, at each step of a sequence."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from savedmodel_explorer.inference.declaring import Function, Unsupported, Value
from savedmodel_explorer.inference.kernels import windows
from savedmodel_explorer.inference.kernels.products import matmul
from savedmodel_explorer.inference.layers.convolution import window_of
from savedmodel_explorer.inference.layers.table import Run, layer

States = list[Value]
MASKS_DROPPED_FROM = (3, 16)
"""From this release on, these layers use a mask and do not hand it on."""
_GATE_COUNTS = {"SimpleRNN": 1, "GRU": 3, "LSTM": 4}
_WEIGHTS_PER_CELL = 3
"""A cell has a kernel, a recurrent kernel and a bias. In Keras 1, each gate has these three."""
_KERAS_1_GATE_POSITIONS = {"LSTM": (0, 2, 1, 3), "GRU": (0, 1, 2)}
"""Where Keras 1 stores each gate, in the order in which later releases join the gates."""
_UNUSED_GATE_ACTIVATION = np.tanh
"""A stand-in for a SimpleRNN, which has no gates and so stores no activation for them."""


class Cell(NamedTuple):
    """A recurrent cell, split into the work on its inputs and the work of each step."""

    project: Function
    """A function that computes what the inputs add to the gates, for all steps at once."""
    step: Callable[[Value, States], States]
    """A function that gives the next states, the first of which is the output."""
    state_count: int
    gate_count: int


def _keras_1_weights(run: Run, kind: str) -> list[Value]:
    """Join Keras 1's weights for each gate into one kernel, one recurrent kernel and one bias."""
    stored = run.weights()
    gate_positions = _KERAS_1_GATE_POSITIONS[kind]
    joined = []
    for part in range(_WEIGHTS_PER_CELL):
        by_gate = [stored[_WEIGHTS_PER_CELL * position + part] for position in gate_positions]
        joined.append(np.concatenate(by_gate, -1))
    return joined


def _dense_cell(
    kind: str, weights: list[Value], activation: Function, gate: Function, reset_after: bool
) -> Cell:
    """Build a SimpleRNN, GRU or LSTM cell. `gate` is the activation of its gates."""
    kernel, recurrent, *rest = weights
    bias = rest[0] if rest else np.zeros(kernel.shape[1], kernel.dtype)
    units = len(recurrent)
    # Only a GRU with reset_after has two rows of biases.
    input_bias, recurrent_bias = bias if bias.ndim == 2 else (bias, 0)

    def simple(projected: Value, states: States) -> States:
        return [activation(projected + states[0] @ recurrent)]

    # A GRU's columns are those of its update and reset gates, and then those of its candidate.
    gate_columns = slice(None, 2 * units)
    candidate_columns = slice(2 * units, None)

    def gru(projected: Value, states: States) -> States:
        (old,) = states
        if reset_after:
            from_state = old @ recurrent + recurrent_bias
        else:
            from_state = old @ recurrent[:, gate_columns]
        gates = gate(projected[:, gate_columns] + from_state[:, gate_columns])
        update, reset = np.split(gates, 2, 1)
        if reset_after:
            carried = reset * from_state[:, candidate_columns]
        else:
            carried = (reset * old) @ recurrent[:, candidate_columns]
        candidate = activation(projected[:, candidate_columns] + carried)
        return [update * old + (1 - update) * candidate]

    def lstm(projected: Value, states: States) -> States:
        output, memory = states[0], states[1]
        return _lstm_step(projected + output @ recurrent, memory, activation, gate)

    return Cell(
        project=lambda x: matmul(x, kernel) + input_bias,
        step={"SimpleRNN": simple, "GRU": gru, "LSTM": lstm}[kind],
        state_count=2 if kind == "LSTM" else 1,
        gate_count=_GATE_COUNTS[kind],
    )


def _lstm_step(gates: Value, memory: Value, activation: Function, gate: Function) -> States:
    input_gate, forget_gate, candidate, output_gate = np.split(gates, 4, -1)
    memory = gate(forget_gate) * memory + gate(input_gate) * activation(candidate)
    return [gate(output_gate) * activation(memory), memory]


def _run_cell(
    cell: Cell, x: Value, mask: Value, states: States, zeroes_masked: bool
) -> tuple[Value, States]:
    """Return every step's output, and the last states. A masked step keeps the states."""
    projected = cell.project(x)
    units = projected.shape[-1] // cell.gate_count
    blank = np.zeros((len(x), *projected.shape[2:-1], units), projected.dtype)
    if not states:
        states = [blank] * cell.state_count
    outputs = []
    output = blank
    for time in range(x.shape[1]):
        fresh = cell.step(projected[:, time], states)
        if mask is None:
            states, output = fresh, fresh[0]
        else:
            is_kept = mask[:, time].reshape(-1, *(1,) * (blank.ndim - 1))
            states = [np.where(is_kept, new, old) for new, old in zip(fresh, states, strict=True)]
            output = np.where(is_kept, fresh[0], blank if zeroes_masked else output)
        outputs.append(output)
    return np.stack(outputs, 1), states


def _mask_in_use(run: Run, initial_state: Value) -> Value:
    """Return the mask that the layer obeys, or None.

    Keras 3 gives a layer the mask of its input only if that is the call's one tensor.
    """
    if run.is_keras_3 and initial_state is not None and not run.is_mask_given:
        return None
    return run.mask


def _hand_on_mask(run: Run) -> None:
    """Give the output the mask of the input, in the releases of Keras that do so.

    Keras hands the mask on as it came, even if the layer ran backwards or did not obey it.
    """
    mask = run.mask
    # A mask that keeps every step changes no answer, so it needs no note.
    if mask is not None and run.is_keras_3 and not mask.all():
        run.engine.note(
            "Releases of Keras 3 differ in how far a mask travels; the file's own is followed."
        )
    run.output_mask = mask if run.engine.release < MASKS_DROPPED_FROM else None


def _run_cells(
    run: Run,
    cells: list[Cell],
    x: Value,
    initial_state: Value,
    return_sequences: bool,
    return_state: bool,
    go_backwards: bool,
    zeroes_masked: bool,
) -> Value:
    """Run a stack of cells over a sequence. Keras 2 passes the initial states after it, in `x`."""
    if isinstance(x, list):
        x, *initial_state = x
    if isinstance(initial_state, list):
        unused_states = initial_state
    elif initial_state is None:
        unused_states = []
    else:
        unused_states = [initial_state]
    x = run.floats(x)
    mask = _mask_in_use(run, initial_state)
    final_states = []
    if go_backwards:
        x = x[:, ::-1]
        if mask is not None:
            mask = mask[:, ::-1]
    for cell in cells:
        own, unused_states = unused_states[: cell.state_count], unused_states[cell.state_count :]
        x, states = _run_cell(cell, x, mask, own, zeroes_masked)
        final_states += states
    if return_sequences:
        _hand_on_mask(run)
    output = x if return_sequences else x[:, -1]
    return [output, *final_states] if return_state else output


@layer("SimpleRNN GRU LSTM")
def _recurrent(
    run: Run,
    x: Value,
    initial_state: Value = None,
    *,
    units: int,
    activation: Function,
    recurrent_activation: Function = _UNUSED_GATE_ACTIVATION,
    use_bias: bool = True,
    reset_after: bool = False,
    return_sequences: bool = False,
    return_state: bool = False,
    go_backwards: bool = False,
    zero_output_for_mask: bool = False,
    time_major: Literal[False] = False,
) -> Value:
    weights = run.weights()
    if len(weights) > _WEIGHTS_PER_CELL:
        weights = _keras_1_weights(run, run.kind)
    cell = _dense_cell(run.kind, weights, activation, recurrent_activation, reset_after)
    return _run_cells(
        run,
        [cell],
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
    recurrent_activation: Function = _UNUSED_GATE_ACTIVATION,
    use_bias: bool = True,
    reset_after: bool = False,
) -> Value:
    """Return a cell's two activations, its reset_after, and its number of weights.

    A cell is run by the RNN layer that holds it. This declares the settings that it knows.
    """
    weight_count = 3 if use_bias else 2
    return activation, recurrent_activation, reset_after, weight_count


@layer("RNN")
def _rnn_of_cells(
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
    def cells() -> Iterator[Cell]:
        weights = run.weights()
        for class_name, settings in cell:
            activation, gate, reset_after, count = cell_settings(run, **settings)
            kind = class_name.removesuffix("Cell")
            own, weights = weights[:count], weights[count:]
            yield _dense_cell(kind, own, activation, gate, reset_after)

    if return_state and len(cell) > 1:
        raise Unsupported("the states of stacked cells")
    return _run_cells(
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
    kernel, recurrent, *rest = run.weights()
    # The sum is the one bias, or 0 for a layer without any.
    bias = sum(rest)

    def project(values: Value) -> Value:
        frames = values.reshape(-1, *values.shape[2:])
        window = window_of(frames, kernel_size, strides, dilation_rate, padding)
        result = windows.convolve(frames, kernel, window)
        return result.reshape(*values.shape[:2], *result.shape[1:]) + bias

    def step(projected: Value, states: States) -> States:
        output, memory = states[0], states[1]
        window = window_of(projected, kernel_size, strides=1, dilations=1, padding="same")
        from_state = windows.convolve(output, recurrent, window)
        return _lstm_step(projected + from_state, memory, activation, recurrent_activation)

    return _run_cells(
        run,
        [Cell(project, step, state_count=2, gate_count=_GATE_COUNTS["LSTM"])],
        x,
        initial_state,
        return_sequences,
        return_state,
        go_backwards,
        # Keras 2 stores this setting for a convolutional layer, and does not obey it.
        zero_output_for_mask and run.is_keras_3,
    )


@layer("Bidirectional")
def _bidirectional(
    run: Run,
    x: Value,
    initial_state: Value = None,
    *,
    layer: Any,
    backward_layer: Any = None,
    # Keras always stores this setting, so its own default of "concat" is not needed here.
    merge_mode: Literal["concat", "sum", "mul", "ave", None] = None,
) -> Value:
    if isinstance(x, list):
        x, *initial_state = x
    states_each = len(initial_state or ()) // 2
    results = []
    settings = run.layer.layers[0].settings
    is_sequence = bool(settings.get("return_sequences"))
    for position, inner in enumerate(run.layer.layers):
        # Keras 2 may store only the forward layer, whose entry then stands for both layers.
        # So the second one's direction is taken as the opposite of the first's.
        go_backwards = bool(settings.get("go_backwards"))
        if position > 0:
            go_backwards = not go_backwards
        own_states = None
        if states_each:
            first = position * states_each
            own_states = initial_state[first : first + states_each]
        options = {
            "go_backwards": go_backwards,
            # Keras overrides this setting of both layers, whatever they store.
            "zero_output_for_mask": is_sequence,
            "initial_state": own_states,
            "mask": _mask_in_use(run, initial_state),
        }
        result = run.engine.call(inner, [x], options)
        results.append(result if isinstance(result, list) else [result])
    (forward, *forward_states), (backward, *backward_states) = results
    if is_sequence:
        backward = backward[:, ::-1]
        _hand_on_mask(run)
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
    if isinstance(x, list) or (run.mask is not None and run.mask.ndim > 2):
        raise Unsupported("several inputs, or a mask within each step")
    steps_as_batch = x.reshape(-1, *x.shape[2:])
    result = run.engine.call(run.layer.layers[0], [steps_as_batch], {})
    if isinstance(result, list | dict) or run.engine.mask_of(result) is not None:
        raise Unsupported("a layer inside that gives several tensors or a mask")
    _hand_on_mask(run)
    return result.reshape(*x.shape[:2], *result.shape[1:])
