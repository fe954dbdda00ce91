"""The grasshopper optimiser as an Optuna sampler."""

import math
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import BaseSampler, RandomSampler
from optuna.search_space import intersection_search_space
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from retina_lightning.grasshopper import move


class GrasshopperSampler(BaseSampler):
    """Trial `n` is agent `n % agents` in generation `n // agents`.

    The swarm is read from the study's trials, so workers and restarts share it. Failed, pruned
    and running trials hold their positions; only a completed one can be the target.

    Args:
        trials: The study's budget, over which the search narrows.
        agents: The swarm's size. The first generation is random.
        seed: For the random draws, together with each trial's number.
    """

    def __init__(self, trials: int, agents: int = 8, seed: int | None = None) -> None:
        if agents < 2 or trials < 1:
            raise ValueError("GrasshopperSampler needs 2 agents or more, and 1 trial or more.")
        self.trials, self.agents, self.seed = trials, agents, seed

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        space = intersection_search_space(study.get_trials(deepcopy=False), include_pruned=True)
        return {
            name: distribution for name, distribution in space.items() if not distribution.single()
        }

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        if len(study.directions) > 1:
            raise ValueError("GrasshopperSampler optimises one objective.")
        generation, agent = divmod(trial.number, self.agents)
        placed = [
            t
            for t in study.get_trials(deepcopy=False)
            if search_space.items() <= t.distributions.items()
        ]
        swarm = {t.number % self.agents: t for t in placed if t.number < generation * self.agents}
        completed = [t for t in placed if t.state == TrialState.COMPLETE]
        if not (search_space and completed and agent in swarm and len(swarm) > 1):
            return {}

        def position(of: FrozenTrial) -> list[float]:
            return [
                _to_unit(of.params[name], distribution)
                for name, distribution in search_space.items()
            ]

        sign = -1 if study.direction == StudyDirection.MAXIMIZE else 1
        best = min(completed, key=lambda t: sign * t.values[0])
        positions = np.array([position(t) for t in swarm.values()])
        random = np.random.default_rng(None if self.seed is None else (self.seed, trial.number))
        progress = generation * self.agents / self.trials
        moved = move(positions, np.array(position(best)), progress, random)[
            list(swarm).index(agent)
        ]
        params = {
            name: _from_unit(share, search_space[name])
            for name, share in zip(search_space, moved, strict=True)
        }
        # Whole numbers and choices often round to a point already tried: draw a random one then.
        return {} if any(params.items() <= t.params.items() for t in placed) else params

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        key = None if self.seed is None else (self.seed, trial.number, *param_name.encode())
        seed = int(np.random.SeedSequence(key).generate_state(1)[0])
        return RandomSampler(seed).sample_independent(study, trial, param_name, param_distribution)


def _to_unit(value: Any, distribution: BaseDistribution) -> float:
    if isinstance(distribution, CategoricalDistribution):
        return (distribution.to_internal_repr(value) + 0.5) / len(distribution.choices)
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    low, high = distribution.low, distribution.high
    share = (
        math.log(value / low) / math.log(high / low)
        if distribution.log
        else (value - low) / (high - low)
    )
    return float(share)


def _from_unit(share: float, distribution: BaseDistribution) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices[
            min(int(share * len(distribution.choices)), len(distribution.choices) - 1)
        ]
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    low, high, step = distribution.low, distribution.high, distribution.step
    value = float(low * (high / low) ** share if distribution.log else low + share * (high - low))
    return min(max(low + round((value - low) / step) * step if step else value, low), high)
