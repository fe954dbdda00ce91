"""Intervals and tests in which the unit is the person.

A pooled metric is a function of summed counts, so leaving out one person at a time is cheap.
That jackknife, with Student's t, keeps its coverage at four people, where a bootstrap does not.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

Metric = Callable[[np.ndarray], float]


@dataclass(frozen=True)
class Estimate:
    """A value, and the independent parts of its variance, each with its degrees of freedom."""

    value: float
    parts: tuple[tuple[float, int], ...]

    @property
    def error(self) -> float:
        return math.sqrt(sum(variance for variance, _ in self.parts))

    @property
    def freedom(self) -> float:
        """By Welch and Satterthwaite."""
        if not self.error > 0:
            return self.parts[0][1]
        return self.error**4 / sum(variance**2 / freedom for variance, freedom in self.parts)

    @property
    def interval(self) -> tuple[float, float]:
        """95%."""
        reach = float(stats.t.ppf(0.975, self.freedom)) * self.error
        return self.value - reach, self.value + reach

    @property
    def p_value(self) -> float:
        """Two-sided, against a value of zero."""
        if self.error == 0:
            return float(self.value == 0)
        return float(2 * stats.t.sf(abs(self.value) / self.error, self.freedom))

    def widened(self, *parts: tuple[float, int]) -> "Estimate":
        return Estimate(self.value, (*self.parts, *(part for part in parts if part[1])))


def jackknife(counts: np.ndarray, metric: Metric) -> Estimate:
    """The metric of the summed counts, which have one row for each person."""
    total, people = counts.sum(axis=0), len(counts)
    without = [metric(total - row) for row in counts]
    variance = (people - 1) * float(np.var(without)) if people > 1 else math.nan
    return Estimate(metric(total), ((variance, people - 1),))


def paired_difference(counts: np.ndarray, baseline: np.ndarray, metric: Metric) -> Estimate:
    """One model's metric less another's, on the same people in the same order."""
    return jackknife(
        np.stack([counts, baseline], axis=1), lambda pair: metric(pair[0]) - metric(pair[1])
    )


def holm(p_values: Sequence[float]) -> list[float]:
    """Correct for testing several models against one baseline. NaN stays NaN."""
    values = np.array(p_values, float)
    order = np.argsort(values)[: np.isfinite(values).sum()]
    values[order] = np.maximum.accumulate(values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return values.tolist()
