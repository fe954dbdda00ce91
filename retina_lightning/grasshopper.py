"""The grasshopper optimiser (Saremi et al., 2017), in the unit cube."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_LEAST_COMFORT = 4e-5


def move(
    positions: np.ndarray, target: np.ndarray, progress: float, random: np.random.Generator
) -> np.ndarray:
    """The next (N, D) positions: the best point so far, plus each one's social forces.

    The comfort coefficient shrinks linearly as `progress` goes from 0 to 1. Two things are not in
    the paper. The forces are scaled to unit size, or a small swarm in many dimensions would
    barely move. And each is multiplied by a normal draw, or the swarm would try nearly the same
    points again for as long as the target stays.
    """
    comfort = 1 - min(progress, 1) * (1 - _LEAST_COMFORT)
    towards = positions[None] - positions[:, None]
    distance = np.linalg.norm(towards, axis=2, keepdims=True)
    # The force fades beyond 4, so distances are mapped into 1..4: the near repel, the far attract.
    mapped = 1 + 3 * distance / max(distance.max(), 1e-12)
    force = 0.5 * np.exp(-mapped / 1.5) - np.exp(-mapped)
    social = (force * towards / np.maximum(distance, 1e-12)).sum(axis=1)
    social /= max(np.sqrt(np.square(social).mean()), 1e-12)
    moved = target + comfort**2 / 2 * social * random.standard_normal(social.shape)
    # Reflected at the walls: clipping would put several on one corner, where no force parts them.
    return 1 - np.abs(moved % 2 - 1)


@dataclass
class Swarm:
    """A search in progress. `best` has the lowest cost so far."""

    positions: np.ndarray
    best: np.ndarray
    seed: int
    best_cost: float = np.inf
    moves: int = 0

    @classmethod
    def scattered(cls, agents: int, dimensions: int, seed: int) -> "Swarm":
        positions = np.random.default_rng(seed).random((agents, dimensions))
        return cls(positions, positions[0].copy(), seed)

    def step(self, cost: Callable[[np.ndarray], float], progress: float) -> None:
        """Evaluate every agent, then move. A cost of NaN never wins."""
        costs = np.array([cost(position) for position in self.positions])
        costs[np.isnan(costs)] = np.inf
        if costs.min() < self.best_cost:
            self.best, self.best_cost = self.positions[costs.argmin()].copy(), float(costs.min())
        self.moves += 1
        self.positions = move(
            self.positions, self.best, progress, np.random.default_rng((self.seed, self.moves))
        )
