import math
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from retina_lightning.grasshopper import Swarm, move
from retina_lightning.imaging import fuzzy, orb


def literal_edge(gradients, widths, memberships):
    """One pixel by the rules, with the type reduced by trying every end of each firing interval."""

    def gauss(distance, width):
        return max(math.exp(-(distance**2) / (2 * width**2)), 1e-4)

    plain, edge = [1.0, 1.0], [0.0, 0.0]
    for value, (black, centre, white) in zip(map(float, gradients), memberships, strict=True):
        for side, limits in enumerate((widths, (math.inf, math.inf))):
            plain[side] *= gauss(value, min(black, limits[0]))
            whiteness = 1.0 if value >= centre else gauss(value - centre, min(white, limits[1]))
            edge[side] += whiteness - edge[side] * whiteness
    centroids = [(0 * p + 1 * e) / (p + e) for p, e in product(plain, edge)]
    return (min(centroids) + max(centroids)) / 2


@given(st.integers(0, 1000))
def test_the_vectorised_system_matches_the_literal_one(seed):
    random = np.random.default_rng(seed)
    gradients = random.exponential(25, (4, 5, 6)).clip(0, 255).astype(np.uint8)
    widths, memberships = (
        random.uniform(3, 60, 2),
        random.uniform(fuzzy.LOWEST, fuzzy.HIGHEST, (4, 3)),
    )
    expected = np.apply_along_axis(literal_edge, 0, gradients, widths, memberships)
    np.testing.assert_allclose(
        fuzzy.edge_strength(gradients, widths, memberships), expected, atol=1e-3
    )


def test_gradients_mark_a_dark_line_but_not_its_sides_or_the_rim():
    image = np.full((20, 20), 200 / 255, np.float32)
    image[:, 7:9], image[:, 16:] = 120 / 255, 0
    expected = np.zeros((4, 14, 20))
    expected[[0, 2, 3], :, 7:9] = 80
    assert np.array_equal(fuzzy.gradients(image)[:, 3:-3], expected)


def test_words_are_counted_by_the_nearest():
    random = np.random.default_rng(0)
    bits, vocabulary = (
        orb.descriptors(random.random((100, 100), np.float32), 200),
        random.random((6, 256)),
    )
    assert len(bits) > 50
    assert (
        orb.word_counts(bits, vocabulary).tolist()
        == np.bincount(cdist(bits, vocabulary).argmin(1), minlength=6).tolist()
    )
    assert (
        orb.word_counts(orb.descriptors(np.zeros((100, 100), np.float32), 200), vocabulary).sum()
        == 0
    )


def test_a_move_follows_the_papers_equation():
    positions, target, comfort = (
        np.random.default_rng(0).random((5, 3)),
        np.full(3, 0.5),
        0.5 + 2e-5,
    )
    distances = cdist(positions, positions)
    forces = np.zeros((5, 3))
    for i, j in product(range(5), repeat=2):
        if i != j:
            r = 1 + 3 * distances[i, j] / distances.max()
            forces[i] += (
                (0.5 * math.exp(-r / 1.5) - math.exp(-r))
                * (positions[j] - positions[i])
                / distances[i, j]
            )
    expected = target + comfort**2 / 2 * forces / np.sqrt(np.mean(forces**2))
    no_noise = SimpleNamespace(standard_normal=np.ones)
    np.testing.assert_allclose(move(positions, target, 0.5, no_noise), expected)


FUNCTIONS = {
    "sphere": (5.12, lambda x: np.sum(x**2)),
    "rastrigin": (5.12, lambda x: np.sum(10 + x**2 - 10 * np.cos(2 * np.pi * x))),
    "ackley": (
        32,
        lambda x: (
            20
            + math.e
            - 20 * np.exp(-0.2 * np.sqrt(np.mean(x**2)))
            - np.exp(np.mean(np.cos(2 * np.pi * x)))
        ),
    ),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_swarm_beats_random_search_on_shifted_functions(name):
    reach, function = FUNCTIONS[name]
    wins = 0
    for seed in range(20):
        random = np.random.default_rng(1000 + seed)
        shift = random.uniform(0.15, 0.85, 6)

        def cost(position, shift=shift):
            return function(2 * reach * (position - shift))

        swarm = Swarm.scattered(20, 6, seed)
        for step in range(40):
            swarm.step(cost, step / 40)
        wins += swarm.best_cost < min(map(cost, random.random((800, 6))))
    assert wins >= 15  # Which equal methods would reach 2% of the time.
