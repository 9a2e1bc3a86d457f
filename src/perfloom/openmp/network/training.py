"""Fits and runs the network. Its parameters go in and out as NumPy arrays."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from perfloom import progress
from perfloom._native.arrays import Floats, Ints
from perfloom.errors import UsageError
from perfloom.openmp.network.inputs import Inputs
from perfloom.openmp.network.layers import Network, nn, torch  # type: ignore[attr-defined]

Parameters: TypeAlias = Mapping[str, Any]

_ROWS_IN_A_STEP, _GRAPHS_IN_A_STEP, _GRAPHS_AT_ONCE = 256, 16, 128
_DENSE_STEPS_TO_A_GRAPH_STEP = 20
_RATE, _DECAY = 6e-3, 0.02
_NOISE = 0.1  # beyond this, a residual counts by its size and not by its square


def fit_network(inputs: Inputs, targets: Floats, chances: Floats, steps: int, seed: int) -> Parameters:
    """Each step draws rows by `chances`.

    All layers learn together first. The graphs' summaries are then fixed, and most of the steps go to the
    dense layers, where they cost a tenth.
    """
    random = np.random.default_rng(seed)
    with _one_thread(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = Network(inputs.numbers.shape[1])
        numbers, wanted = torch.from_numpy(inputs.numbers).float(), torch.from_numpy(targets).float()
        network.lowest, network.highest = numbers.amin(0), numbers.amax(0)
        network.mean, network.scale = numbers.mean(0), numbers.std(0, correction=0).clamp(min=0.3)
        numbers = network.standardised(numbers)
        nn.init.constant_(network.output.bias, float(np.median(targets)))

        def loss(summaries: Any, rows: Ints) -> Any:
            return nn.functional.smooth_l1_loss(network(summaries, numbers[rows]), wanted[rows], beta=_NOISE)

        members = np.split(np.argsort(inputs.graph, kind="stable"), np.cumsum(np.bincount(inputs.graph))[:-1])
        for _ in _optimising(network, steps // _DENSE_STEPS_TO_A_GRAPH_STEP, "Training on graphs"):
            graphs = inputs.graph[_draw(random, chances, _GRAPHS_IN_A_STEP)]
            each = _ROWS_IN_A_STEP // _GRAPHS_IN_A_STEP
            rows = np.concatenate([random.choice(members[at], each) for at in graphs])
            summaries = network.summarise([inputs.graphs[at] for at in graphs])
            loss(summaries.repeat_interleave(each, 0), rows).backward()
        fixed = _summaries(network, inputs)
        drawn = _draw(random, chances, steps * _ROWS_IN_A_STEP).reshape(steps, -1)
        for step in _optimising(network, steps, "Training on rows"):
            loss(fixed[inputs.graph[drawn[step]]], drawn[step]).backward()
    return {name: value.numpy() for name, value in network.state_dict().items()}


def run_network(parameters: Parameters, inputs: Inputs) -> Floats:
    with _one_thread(), torch.no_grad(), torch.random.fork_rng(devices=[]):
        network = Network(inputs.numbers.shape[1])
        shapes = {name: tuple(value.shape) for name, value in network.state_dict().items()}
        if shapes != {name: value.shape for name, value in parameters.items()}:
            raise UsageError("the model is damaged: its network has other layers than this perfloom's")
        network.load_state_dict({name: torch.tensor(value) for name, value in parameters.items()})
        numbers = network.standardised(torch.from_numpy(inputs.numbers).float())
        return np.asarray(network(_summaries(network, inputs)[inputs.graph], numbers).numpy(), np.float64)


def _draw(random: np.random.Generator, chances: Floats, count: int) -> Ints:
    bounds = np.cumsum(chances)
    return np.asarray(np.searchsorted(bounds, random.random(count) * bounds[-1]))


def _summaries(network: Network, inputs: Inputs) -> Any:
    starts = range(0, len(inputs.graphs), _GRAPHS_AT_ONCE)
    with torch.no_grad():
        return torch.cat([network.summarise(inputs.graphs[at : at + _GRAPHS_AT_ONCE]) for at in starts])


def _optimising(network: Network, steps: int, label: str) -> Iterator[int]:
    """Takes a step after each gradient that the caller computes."""
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=_DECAY, betas=(0.9, 0.99), fused=True)
    for step in progress.track(range(steps), steps, label):
        optimiser.zero_grad()
        yield step
        optimiser.param_groups[0]["lr"] = _RATE * min((step + 1) / (0.05 * steps + 1), 1 - step / steps)
        optimiser.step()


@contextmanager
def _one_thread() -> Iterator[None]:
    """More do not pay at this size, and would make the result depend on their number."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
