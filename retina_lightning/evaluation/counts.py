"""Metrics from counts. A metric whose denominator is zero is NaN: undefined."""

import math

import numpy as np


def ratio(numerator: float, denominator: float) -> float:
    return float(numerator / denominator) if denominator else math.nan


def binary_metrics(tp: float, fp: float, fn: float, tn: float) -> dict[str, float]:
    tp, fp, fn, tn = map(float, (tp, fp, fn, tn))
    iou = ratio(tp, tp + fp + fn)
    return {
        "f1": ratio(2 * tp, 2 * tp + fp + fn),
        "accuracy": ratio(tp + tn, tp + fp + fn + tn),
        "sensitivity": ratio(tp, tp + fn),
        "specificity": ratio(tn, tn + fp),
        "precision": ratio(tp, tp + fp),
        "iou": iou,
        "miou": (iou + ratio(tn, tn + fp + fn)) / 2,
        "mcc": ratio(tp * tn - fp * fn, math.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))),
    }


class Curve:
    """ROC and precision-recall curves of a (2, levels) histogram: negatives, then positives.

    Entry `i` of each array is for calling level `i` and above positive; the last calls nothing.
    """

    def __init__(self, histogram: np.ndarray) -> None:
        above = np.pad(histogram[:, ::-1].cumsum(axis=1)[:, ::-1], ((0, 0), (0, 1)))
        self.fp, self.tp = above.astype(float)
        with np.errstate(invalid="ignore"):
            self.false_positive_rate = self.fp / self.fp[0]
            self.recall = self.tp / self.tp[0]
            self.precision = np.nan_to_num(self.tp / (self.tp + self.fp), nan=1.0)
            self.f1 = 2 * self.tp / (self.tp + self.fp + self.tp[0])

    @classmethod
    def of_scores(cls, scores: np.ndarray, positive: np.ndarray) -> "Curve":
        values, levels = np.unique(scores, return_inverse=True)
        sides = (~positive, positive)
        return cls(np.stack([np.bincount(levels[side], minlength=len(values)) for side in sides]))

    def counts(self, level: int) -> tuple[float, float, float, float]:
        """tp, fp, fn, tn."""
        tp, fp = self.tp[level], self.fp[level]
        return tp, fp, self.tp[0] - tp, self.fp[0] - fp

    @property
    def auc(self) -> float:
        return float(np.trapezoid(self.recall[::-1], self.false_positive_rate[::-1]))

    @property
    def average_precision(self) -> float:
        return float(-np.diff(self.recall) @ self.precision[:-1])

    def points(self, most: int = 300) -> list[dict[str, float]]:
        """Points spread evenly along the ROC curve, for plotting."""
        way = np.nan_to_num(2 - self.recall - self.false_positive_rate)
        chosen = np.unique(np.searchsorted(way, np.linspace(0, 2, most)).clip(0, len(way) - 1))
        names = ("false_positive_rate", "recall", "precision")
        return [{name: float(getattr(self, name)[i]) for name in names} for i in chosen]
