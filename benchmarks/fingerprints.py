"""Whether fingerprints know a copy, tell different eyes apart, and stay quick.

Usage: python benchmarks/fingerprints.py ROOT...    (values for --data.root; every part of each is used)
"""

import io
import sys
import time

import numpy as np
from common import report
from PIL import Image

from zoo.core.progress import in_parallel
from zoo.data.cached_sample import CachedSample
from zoo.data.sources import read_sources
from zoo.imaging.fingerprint import MOST_DIFFERING_BITS, FingerprintIndex, take_views
from zoo.imaging.geometry import Circle, Window
from zoo.imaging.photograph import read_photograph
from zoo.prediction.locator import DiscLocator


def copies(cached: CachedSample) -> dict[str, bool]:
    pixels, disc = read_photograph(cached.sample.image).pixels, cached.reference().disc
    Image.fromarray(pixels).save(jpeg := io.BytesIO(), "JPEG", quality=60)
    circle, tight = Circle.of(disc), Window.around(Circle.of(disc), 1.3)
    made = {
        "JPEG at quality 60": (np.asarray(Image.open(jpeg)), circle),
        "half the size": (np.asarray(Image.fromarray(pixels).reduce(2)), Circle.of(disc[::2, ::2])),
        "mirrored": (pixels[:, ::-1].copy(), Circle.of(disc[:, ::-1])),
        "cropped to 1.3 diameters": (
            tight.cut(pixels, 300),
            Circle.of(tight.cut(disc.view(np.uint8) * 255, 300) > 127),
        ),
    }
    if found := cached.locator(pixels):
        made["outlined anew, by the locator"] = (pixels, found.circle)
    index = FingerprintIndex([cached.inspection.fingerprint])
    return {name: bool(index.matches(take_views(*copy))) for name, copy in made.items()}


def seconds_for(count: int, views: np.ndarray, fingerprints: list[str]) -> float:
    """To look up `count` photographs among as many. The index is filled up with random fingerprints."""
    random = np.random.default_rng(0)
    index = FingerprintIndex([*fingerprints, *(random.bytes(32).hex() for _ in range(count - len(fingerprints)))])
    start = time.perf_counter()
    for own in views:
        index.matches(own)
    return (time.perf_counter() - start) * count / len(views)


def main(roots: list[str]) -> None:
    locator = DiscLocator()
    samples = [
        CachedSample(sample, source, locator) for source in read_sources(roots, None) for sample in source.samples
    ]
    list(in_parallel(lambda cached: cached.inspection, samples, "Reading"))
    printed = [cached for cached in samples if cached.inspection.fingerprint]
    fingerprints, views = [cached.inspection.fingerprint for cached in printed], [cached.views() for cached in printed]
    index, nearest = FingerprintIndex(fingerprints), {}
    for number, own in enumerate(views):
        others, bits = index.distances(own)
        for other, differing in zip(others[bits < 90].tolist(), bits[bits < 90].tolist(), strict=True):
            pair = tuple(sorted((number, other)))
            if other != number and printed[other].image_hash != printed[number].image_hash:
                nearest[pair] = min(differing, nearest.get(pair, 256))
    for (first, second), bits in sorted(nearest.items(), key=lambda item: item[1]):
        if bits <= MOST_DIFFERING_BITS + 25:  # For a look: are they one eye?
            print(bits, printed[first].sample.image, printed[second].sample.image, sep="\t")
    tried = [copies(cached) for cached in printed[::10] if cached.sample.read_masks]
    report(
        "fingerprints",
        {
            "photographs": len(samples),
            "with_a_fingerprint": len(printed),
            "pairs_of_other_files_that_match": sum(bits <= MOST_DIFFERING_BITS for bits in nearest.values()),
            "copies_known": {
                name: [sum(r[name] for r in tried if name in r), sum(name in r for r in tried)] for name in tried[0]
            },
            "seconds_by_photographs": {
                n: seconds_for(n, views[:300], fingerprints[:300]) for n in (1000, 10_000, 100_000)
            },
        },
    )


if __name__ == "__main__":
    main(sys.argv[1:])
