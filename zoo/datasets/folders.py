"""A user's own folders.

images/ID.jpg with masks/ID.png, or with a LabelMe ID.json there or beside the photograph
train/, val/ and test/, each with those two folders; or the same three inside images/
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from zoo.core.errors import ZooError, name_some
from zoo.datasets.dataset import Dataset, Sample
from zoo.datasets.download import Download
from zoo.files.folders import is_hidden, subfolder, walk
from zoo.imaging.decoding import is_picture
from zoo.imaging.masks import Masks
from zoo.imaging.metadata import letters
from zoo.imaging.photograph import read_photograph
from zoo.references.declaration import DECLARATION
from zoo.references.folder import MaskFolder
from zoo.references.pairing import pairing_key
from zoo.references.polygons import is_labelme

_IMAGES = ("images", "image")
_MASKS = ("masks", "mask", "labels", "label", "annotations", "annotation")
_PARTS = {"train": "train(ing)?", "val": "val(id|idation)?", "test": "test(ing)?"}


def folders(root: Path | None) -> Dataset:
    root = Download(root).root
    parts: dict[str, list[Sample]] = defaultdict(list)
    read = [(home, *found) for home in _homes(root) if (found := _images_and_masks(home))]
    if not read:
        raise ZooError(
            f"{root} holds no data set. Expected images/ and masks/, photographs with LabelMe files, or a public data "
            "set in its own layout, as docs/data.md lists them."
        )
    for _, images, masks in read:
        for sample in pair({image: image.relative_to(images) for image in pictures_in(images)}, masks):
            named = filter(None, map(_part, sample.image.relative_to(root).parts[:-1]))
            parts[next(named, "train")].append(sample)
    declared = [masks for _, _, masks in read]
    agreement, check = declared[0].agreement, all(masks.declared.check for masks in declared)
    return Dataset(None, parts["train"], parts["test"], val=parts["val"], agreement=agreement, check=check)


def palm(root: Path | None) -> Dataset:
    return replace(folders(root), name="PALM", terms="the PALM challenge, ISBI 2019; treat as for research only")


def photographs(root: Path | None) -> Dataset:
    """Photographs alone. Folders of masks are passed over, and a test/ folder stays a test part."""
    root = Download(root).root
    train: list[Sample] = []
    test: list[Sample] = []
    for image in pictures_in(root):
        above = image.relative_to(root).parts[:-1]
        if not any(folder.lower() in _MASKS for folder in above):
            (test if "test" in map(_part, above) else train).append(Sample(image))
    return Dataset(None, train, test)


def no_disc(root: Path | None) -> Dataset:
    return Dataset("pictures without a disc", without_disc(pictures_in(Download(root).root)))


def without_disc(images: Iterable[Path]) -> list[Sample]:
    def read_masks(image: Path, agreement: int) -> Masks:
        empty = np.zeros(read_photograph(image).pixels.shape[:2], bool)
        return Masks(empty, empty)

    return [Sample(image, partial(read_masks, image), (image,)) for image in images]


def pair(images: dict[Path, Path], masks: MaskFolder) -> list[Sample]:
    """Give each image, listed with its relative path, its masks. Nothing may be left over on either side."""
    by_key: dict[str | None, list[Path]] = defaultdict(list)
    for image, relative in images.items():
        by_key[masks.find(pairing_key(relative))].append(image)
    rule = "Masks pair by file stem, and by the subfolders that both have."
    if None in by_key:
        raise ZooError(f"{masks.folder} has no mask for {name_some(by_key[None])}. {rule}")
    if spare := [next(iter(files.values())) for key, files in masks.files.items() if key not in by_key]:
        raise ZooError(f"There is no photograph for the mask {name_some(spare)}. {rule}")
    if shared := [found for found in by_key.values() if len(found) > 1]:
        raise ZooError(f"{name_some(shared[0])} have the same stem, so their masks cannot be told apart.")
    declaration = [path for path in [masks.folder / DECLARATION] if path.exists()]
    levels, graders = masks.levels, masks.graders
    return [
        Sample(image, partial(masks.read, key), (*masks.files[key].values(), *declaration), levels, graders=graders)
        for key, (image,) in by_key.items()
        if key
    ]


def pictures_in(folder: Path) -> list[Path]:
    pictures = [path for path in walk(folder) if is_picture(path)]
    if not pictures:
        raise ZooError(f"{folder} holds no pictures.")
    return pictures


def _part(folder: str) -> str | None:
    return next((part for part, name in _PARTS.items() if re.fullmatch(f"{name}(set|data)?", letters(folder))), None)


def _homes(root: Path) -> list[Path]:
    """The folders that each hold photographs with their masks."""
    parts = [path for path in sorted(root.iterdir()) if path.is_dir() and not is_hidden(path) and _part(path.name)]
    if not parts or subfolder(root, *_IMAGES):
        return [root]
    if lacking := [part for part in parts if not _images_and_masks(part)]:
        raise ZooError(f"{lacking[0]} needs the folders images/ and masks/, or photographs with LabelMe files.")
    return parts


def _images_and_masks(home: Path) -> tuple[Path, MaskFolder] | None:
    images, masks = subfolder(home, *_IMAGES), subfolder(home, *_MASKS)
    if images and masks:
        return images, MaskFolder(masks)
    polygons = [path for path in walk(home) if is_labelme(path)]
    return (images or home, MaskFolder(masks or images or home, polygons)) if polygons else None
