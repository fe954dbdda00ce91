"""What the benchmarks share. Run them on a quiet machine."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from itertools import cycle
from pathlib import Path

import cv2

from retina_lightning.files import data_root
from retina_lightning.imaging.finding import find_images
from retina_lightning.imaging.reading import read_photograph, write_image

COMMAND = [sys.executable, "-m", "retina_lightning"]


def whole_process(command: Sequence[str | Path]) -> tuple[float, float, float]:
    """Wall seconds, processor seconds and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"This failed: {' '.join(map(str, command))}")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def fastest(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def photographs(folder: Path, count: int, megapixels: float) -> list[Path]:
    """HRF's photographs as JPEGs of this size. Beyond its 45, they are linked again."""
    paths = [folder / f"{index}_left.jpeg" for index in range(count)]
    sources = find_images(data_root() / "HRF" / "images")
    for path, source in zip(paths, sources, strict=False):
        image = read_photograph(source)
        scale = (megapixels * 1e6 / image[..., 0].size) ** 0.5
        write_image(path, cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
    for path, first in zip(paths[len(sources) :], cycle(paths[: len(sources)])):
        path.hardlink_to(first)
    return paths
