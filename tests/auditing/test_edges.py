import math

import numpy as np
import pytest

from madp_audit.auditing.outcomes import Outcomes
from madp_audit.auditing.selection.edges import edge_pairs
from madp_audit.neighbours import AddRemove, Numbers, PerUser, Queries, Replace

UNIT = Numbers(0, 1)


def edges(neighbours, mechanism, probed=None):
    rng = np.random.default_rng(0)

    def draw(x, size):
        if probed is not None:
            probed.append(x)
        return Outcomes.from_values(mechanism(x, rng.laplace()) for _ in range(size))

    return edge_pairs(neighbours, draw)


@pytest.mark.parametrize("neighbours", [AddRemove(UNIT), PerUser(UNIT), AddRemove(str, min_size=3)])
@pytest.mark.parametrize(
    "mechanism",
    [
        lambda x, noise: None if len(x) < 137 else noise,
        lambda x, noise: math.nan if len(x) >= 137 else noise,
        lambda x, noise: {"count": len(x) + noise, "reliable": len(x) >= 137},
        lambda x, noise: ValueError("too many") if len(x) >= 137 else f"{noise}",
    ],
)
def test_a_threshold_on_the_size_is_found(neighbours, mechanism):
    assert (136, 137) in {(len(first), len(second)) for first, second in edges(neighbours, mechanism)}


def test_a_threshold_on_a_total_is_found_by_replacing():
    pairs = edges(Replace([1, 0], size=500), lambda x, noise: (noise, sum(x) > 321))
    assert (321, 322) in {(sum(first), sum(second)) for first, second in pairs}


@pytest.mark.parametrize(
    ("neighbours", "pair"),
    [
        (Queries(), (4321.0, 4321.5)),
        (Queries(2, integer=True, sensitivity=2.5, low=1, high=5000), ([4321, 1], [4323, 1])),
    ],
)
def test_a_threshold_on_an_answer_is_found(neighbours, pair):
    assert edges(neighbours, lambda x, noise: noise if np.max(x) <= 4321 else "large") == [pair]


def test_plain_noise_has_no_edge_and_costs_two_probes_a_path():
    probed = []
    assert edges(AddRemove(UNIT), lambda x, noise: len(x) + noise, probed) == []
    assert len(probed) == 6


@pytest.mark.parametrize(
    "neighbours",
    [
        AddRemove(["only"], max_size=1),
        Replace(str, min_size=2, max_size=9),
        PerUser({"spend": UNIT}, max_size=9),
        Queries(3, norm="l2", sensitivity=0.1, low=-7, high=0.75),
        Queries(low=-5, high=-1),
        Queries(sensitivity=1e300),
    ],
)
def test_each_step_of_a_path_leads_to_a_neighbour(neighbours):
    chains = list(neighbours.chains())
    assert chains
    for chain in chains:
        for step in {*range(min(chain.steps, 30)), chain.steps - 1} - {-1}:
            assert neighbours.are_neighbours(chain.at(step), chain.at(step + 1))
