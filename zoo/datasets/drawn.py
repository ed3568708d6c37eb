"""Drawing made-up pictures: demo eyes with their masks, and clutter that is no eye."""

import cv2
import numpy as np

from zoo.imaging.masks import Masks


def draw_eye(seed: int, size: int = 640) -> tuple[np.ndarray, Masks]:
    """A fundus with a disc, a cup, vessels, a macula and uneven light."""
    random = np.random.default_rng([1, seed])
    y, x = (np.mgrid[:size, :size].astype(np.float32) + 0.5) / size
    side = int(random.choice([-1, 1]))
    centre = np.array([0.5 + side * random.uniform(0, 0.25), random.uniform(0.42, 0.58)])
    radius = random.uniform(0.07, 0.095)
    ratio = random.uniform(0.3, 0.8)

    def oval(middle: np.ndarray, width: float, height: float) -> np.ndarray:
        return np.asarray(np.hypot((x - middle[0]) / width, (y - middle[1]) / height))

    def paint(colour: np.ndarray, strength: np.ndarray) -> None:
        picture[:] += np.clip(strength, 0, 1)[..., None] * (colour - picture)

    disc = oval(centre, radius * random.uniform(0.88, 1), radius)
    cup_centre = centre + random.uniform(-0.25, 0.25, 2) * radius * (1 - ratio)
    cup = oval(cup_centre, radius * ratio * random.uniform(0.85, 1), radius * ratio)
    retina = np.array([170, 75, 35]) * random.uniform(0.8, 1.2, 3)
    picture = (retina * (1 + 0.08 * _texture(random, size, 24)[..., None])).astype(np.float32)
    paint(retina * 0.6, 0.8 * np.exp(-(oval(centre - [side * 0.32, 0], 0.07, 0.07) ** 2)))
    paint(np.array([232, 140, 75]) * random.uniform(0.92, 1.05, 3), 0.5 + (1 - disc) * 8)
    paint(np.array([250, 215, 150]) * random.uniform(0.92, 1.02, 3), 0.5 + (1 - cup) * 4)
    paint(retina * [0.7, 0.35, 0.45], 0.8 * _vessels(random, centre, side, size))
    field = oval(np.array([0.5, 0.5]), 0.49, 0.49)
    light = random.uniform(0.75, 1.05) * (1 - 0.35 * field**2 + random.uniform(-0.25, 0.25) * (x - 0.5)) * (field < 1)
    picture = (picture + random.normal(0, 2, picture.shape)) * light[..., None]
    return np.clip(picture, 0, 255).astype(np.uint8), Masks(disc < 1, (cup < 1) & (disc < 1))


def _vessels(random: np.random.Generator, start: np.ndarray, side: int, size: int) -> np.ndarray:
    canvas = np.zeros((size, size), np.uint8)
    headings = np.array([-1.9, -1.5, -0.8, 0.8, 1.5, 1.9]) + (0 if side > 0 else np.pi)
    pending = [(start * size, heading + random.normal(0, 0.2), size / 110) for heading in headings]
    while pending:
        point, heading, width = pending.pop()
        bend = random.normal(0, 0.04)
        while width > 1:
            heading += bend + random.normal(0, 0.14)
            ahead = point + size / 60 * np.array([np.cos(heading), np.sin(heading)])
            cv2.line(canvas, point.astype(int).tolist(), ahead.astype(int).tolist(), 255, round(width), cv2.LINE_AA)
            point, width = ahead, width * 0.955
            if random.random() < 0.08:
                pending.append((point, heading + random.choice([-0.8, 0.8]), width * 0.7))
    return np.asarray(cv2.GaussianBlur(canvas, (0, 0), size / 600) / 255)


def draw_clutter(seed: int, size: int = 384) -> np.ndarray:
    """Gradients, noise, text and shapes, often round and in a retina's colours, but with no vessels."""
    random = np.random.default_rng([2, seed])
    warm = random.random() < 0.5

    def colour(brightness: float = 1.0) -> list[float]:
        warm_colour = np.array([200, 95, 45]) * random.uniform(0.7, 1.3, 3) * brightness
        return list(np.clip(warm_colour if warm else random.uniform(-40, 295, 3), 0, 255))

    def point() -> list[int]:
        return list(map(int, random.integers(size // 8, size - size // 8, 2)))

    picture = np.linspace(colour(), colour(), size)[:, None].repeat(size, 1).astype(np.uint8)
    for _ in range(random.choice([0, 1, 1, 2, 3, 8, 40])):
        kind, paint = random.integers(5), colour(random.uniform(0.6, 2.5))
        if kind < 3:
            middle, axes = point(), random.uniform(0.04, 0.2) * size * random.uniform(0.85, 1.15, 2)
            cv2.ellipse(picture, middle, axes.astype(int).tolist(), 0, 0, 360, paint, cv2.FILLED, cv2.LINE_AA)
            if kind == 0:
                cv2.circle(picture, middle, int(axes.min() / 2), colour(3), cv2.FILLED, cv2.LINE_AA)
        elif kind == 3:
            cv2.rectangle(picture, point(), point(), paint, int(random.choice([cv2.FILLED, 2])))
        else:
            text = "".join(map(chr, random.integers(48, 122, 14)))
            cv2.putText(picture, text, point(), cv2.FONT_HERSHEY_SIMPLEX, random.uniform(0.4, 2), paint, 2)
    blurred = cv2.GaussianBlur(picture, (0, 0), random.choice([0.3, 1, 3, 8]))
    textured = blurred * (1 + random.choice([0, 0.05, 0.3]) * _texture(random, size, random.integers(3, 60))[..., None])
    noisy = textured + random.normal(0, random.choice([0, 2, 10, 80]), picture.shape)
    if random.random() < 0.5:
        noisy *= cv2.circle(np.zeros((size, size), np.uint8), (size // 2,) * 2, size // 2, 1, cv2.FILLED)[..., None]
    return np.asarray(np.clip(noisy, 0, 255).astype(np.uint8))


def _texture(random: np.random.Generator, size: int, cells: int | np.integer) -> np.ndarray:
    return np.asarray(cv2.resize(random.normal(0, 0.5, (cells, cells)), (size, size), interpolation=cv2.INTER_CUBIC))
