"""Generated fundus-like images, for the demo and for tests. They are no photographs of anyone."""

from pathlib import Path

import cv2
import numpy as np

from retina_lightning.imaging.reading import write_image


def generate(
    seed: int, size: int = 512, lesions: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An RGB image of a branching tree on a lit disc, its vessel label, and its field of view."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[:size, :size].astype(np.float32) / size - 0.5
    inside = x**2 + y**2 < 0.47**2
    disc = np.array([random.choice([-0.22, 0.22]), random.uniform(-0.05, 0.05)])

    depth = np.zeros((size, size), np.uint8)
    tips = [
        (disc, angle + random.normal(0, 0.2), 0.013) for angle in np.linspace(0, 2 * np.pi, 7)[:-1]
    ]
    while tips:
        point, angle, width = tips.pop()
        turn = 0.0
        for _ in range(random.integers(8, 18)):
            turn = 0.6 * turn + random.normal(0, 0.1)
            angle += turn
            start, point = point, point + 0.012 * np.array([np.cos(angle), np.sin(angle)])
            ends = np.rint((np.array([start, point]) + 0.5) * size).astype(int).tolist()
            cv2.line(
                depth, ends[0], ends[1], int(60 + 14000 * width), max(1, round(width * size) - 1)
            )
        if width > 0.004:
            side = random.choice([-1, 1])
            tips += [
                (point, angle - side * 0.2, width * 0.8),
                (point, angle + side * 0.9, width * 0.5),
            ]

    def texture(grain: int) -> np.ndarray:
        return cv2.resize(
            random.standard_normal((grain, grain), np.float32),
            (size, size),
            interpolation=cv2.INTER_CUBIC,
        )

    spots = np.zeros((size, size), np.float32)
    for index in range(lesions):
        centre = random.integers(size // 4, 3 * size // 4, 2).tolist()
        cv2.circle(spots, centre, max(2, size // 60), 0.4 if index % 2 else -0.4, -1)
    light = (
        1
        - 1.6 * (x**2 + y**2)
        + 0.7 * np.exp(-((((x - disc[0]) ** 2 + (y - disc[1]) ** 2) / 0.004) ** 2))
    )
    light += 0.04 * texture(8) + 0.012 * texture(size // 6)
    shade = cv2.GaussianBlur(
        depth * np.float32(random.uniform(0.2, 0.4) / 255) - spots, (0, 0), 0.6 + size / 1000
    )
    colour = np.array([190, 100, 45]) * random.uniform(0.75, 1.15, 3)
    image = light[..., None] * colour * (1 - shade[..., None] * (0.4, 1, 0.7)) + random.normal(
        0, 1.2, (size, size, 3)
    )
    return (image * inside[..., None]).clip(0, 255).astype(np.uint8), (depth > 0) & inside, inside


def write_generated(folder: Path, count: int, size: int = 512) -> None:
    """A vessel dataset in the layout of a user's own."""
    for index in range(count):
        image, vessels, _ = generate(index, size, lesions=4)
        write_image(folder / "images" / f"generated_{index:02}.png", image)
        write_image(folder / "labels" / f"generated_{index:02}.png", vessels)
