"""Makes the two things in the recipe `locator` that no data set brings.

Usage: python scripts/label_for_locator.py DATA_DIR

- idrid-discs/: IDRiD's 413 training photographs, with model-labelled discs. onh_net draws each at the published centre.
- sides.csv: left or right. IDRiD's sides follow from its published foveae. In a photograph of REFUGE or PALM that is
  centred on the macula, the disc lies to the side of the nose.
"""

import sys
from pathlib import Path

from PIL import Image

import zoo
from zoo.data.roots import Root
from zoo.files.tables import write_csv
from zoo.files.writing import write_bytes
from zoo.imaging.drawing import as_png
from zoo.imaging.geometry import frame_window
from zoo.imaging.photograph import read_photograph

SHRINK = 4
OFF_CENTRE = 0.17  # of the frame


def main(data: Path) -> None:
    model, sides = zoo.load(Path(__file__).parents[1] / "weights" / "onh_net"), {}
    (data / "idrid-discs/images").mkdir(parents=True, exist_ok=True)
    for sample in Root.parse(f"{data / 'IDRiD'},task=localization").read()[0].train:
        small = Image.open(sample.image)
        small.draft("RGB", (small.width // SHRINK, small.height // SHRINK))
        result = model.predict(small, disc_at=tuple(place / SHRINK for place in sample.disc_centre))
        if result.disc is not None:
            small.save(image := data / "idrid-discs/images" / sample.image.name, quality=95)
            write_bytes(data / "idrid-discs/masks" / f"{image.stem}.png", as_png(zoo.Masks(result.disc).to_grey()))
            sides[image] = sample.eye
    for dataset in (*Root.parse(str(data / "REFUGE")).read(), *Root.parse(str(data / "palm-discs")).read()):
        for sample in (*dataset.train, *dataset.val):
            frame = frame_window(read_photograph(sample.image).pixels)
            offset = (sample.read_masks(1).circle().x - frame.left) / frame.side - 0.5
            sides[sample.image] = None if abs(offset) < OFF_CENTRE else "right" if offset > 0 else "left"
    # Each photograph is its own patient, since a table that is used for a split must name them.
    rows = (
        {"image": image.relative_to(data).as_posix(), "patient": image.stem, "eye": eye} for image, eye in sides.items()
    )
    write_csv(data / "sides.csv", ["image", "patient", "eye"], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
