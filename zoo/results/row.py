"""One photograph's result: its row of measurements.csv, and its entry in the folder's journal."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from zoo.core.contract import STRUCTURES
from zoo.core.profiles import DEFAULT_PROFILE, Profile
from zoo.files.hashing import file_hash, key_of
from zoo.files.records import Format, Stored
from zoo.files.tables import csv_text
from zoo.imaging.metadata import Metadata, patient_spelling
from zoo.prediction import measurements
from zoo.prediction.flags import Flag


@dataclass(kw_only=True)
class Row:
    """The table has a column for each field, in this order. `measures` stands for the measured ones, and `own` for the
    user's.
    """

    image: str
    status: str
    doubtful: str | None = None
    reason: str = ""
    flags: list[str] = field(default_factory=list)
    review: str | None = None
    measures: dict[str, float] = field(default_factory=dict)
    patient: str | None = None
    eye: str | None = None
    eye_source: str | None = None
    reviewed_by: str | None = None
    reviewed_at: str | None = None
    model_vertical_cdr: float | None = None
    pixel_height_mm: float | None = None
    pixel_width_mm: float | None = None
    image_width_px: int | None = None
    image_height_px: int | None = None
    mask: str | None = None
    outline: str | None = None
    crop: str | None = None
    weights: str
    weights_id: str
    agreement: int | None = None
    graders: int | None = None
    measured_at: str | None = None
    zoo_version: str
    profile: str = DEFAULT_PROFILE
    gradability: float | None = None
    own: dict[str, str] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, int]:
        """The photograph's. Zeros if it could not be read."""
        return self.image_height_px or 0, self.image_width_px or 0

    @property
    def pixel_mm(self) -> tuple[float, float] | None:
        return (self.pixel_height_mm, self.pixel_width_mm) if self.pixel_height_mm and self.pixel_width_mm else None

    @property
    def structures(self) -> tuple[str, ...]:
        """What its mask labels."""
        return tuple(
            name
            for name in STRUCTURES
            if f"{name}_area_px2" in self.measures or (name == "cup" and self.status == "no_cup")
        )

    def cells(self) -> dict[str, Any]:
        own = {own_column(heading): text for heading, text in self.own.items()}
        return vars(self) | self.measures | own | {"flags": " ".join(self.flags), "format": FORMAT.version}


COLUMNS = (
    *(
        name
        for own in fields(Row)
        for name in (measurements.COLUMNS if own.name == "measures" else [own.name])
        if name != "own"
    ),
    "format",
)


def own_column(heading: str) -> str:
    """The column for one of the user's own, which must not be taken for one of ours."""
    return f"table_{heading}" if heading in COLUMNS else heading


def table_of(rows: Sequence[Row]) -> str:
    own = dict.fromkeys(own_column(heading) for row in rows for heading in row.own)
    return csv_text([*COLUMNS, *own], map(Row.cells, rows))


@dataclass(kw_only=True)
class Entry:
    """
    Attributes:
        id: Stays the same when the photograph is measured anew. Graders' decisions name it.
        name: Of its mask and pictures.
        path: Where the photograph was last seen.
        photograph: The SHA-256 of the photograph's file. None if that could not be read.
        salt: Format 1 stored a key of this text and that hash together, and the hash cannot be had back from it.
        listed: What a metadata table has said about it.
        checksums: Of its files as we wrote them, by their paths in the folder.
        coming: The checksums of files that are about to take their places.
        weights: With `mirror`, what `zoo.load` was given.
        learnt: Whether the weights have learnt from this very file.
        profile_id: The `compute_profile_id` of the grader profile that `row` was measured with.
        row: The model's own values. No review changes them.
        reviewed: The row as the decision that stands has it.
        reviews: The row as each grader has it.
        applied: By grader, the time of the last decision that those rows and the files show.
    """

    id: str
    name: str
    path: str
    photograph: str | None
    salt: str | None = None
    listed: Metadata = field(default_factory=Metadata)
    checksums: dict[str, str] = field(default_factory=dict)
    coming: list[str] = field(default_factory=list)
    weights: list[str] = field(default_factory=list)
    mirror: bool = False
    learnt: bool = False
    profile_id: str = ""
    row: Row
    reviewed: Row | None = None
    reviews: dict[str, Row] = field(default_factory=dict)
    applied: dict[str, str] = field(default_factory=dict)

    @property
    def shown(self) -> Row:
        """Its row in the table."""
        return self.reviewed or self.row

    @property
    def image_hash(self) -> str:
        """The short hash by which packs and profiles identify an image."""
        return (self.photograph or "")[:16]

    @property
    def patient_key(self) -> str:
        """Equal for the images of one patient. An image without a patient shares it only with identical files."""
        return patient_spelling(self.row.patient) if self.row.patient else f"\0{self.photograph or self.id}"

    def is_at_its_path(self) -> bool:
        path = Path(self.path)
        return path.is_file() and (not self.photograph or bool(self.salt) or file_hash(path) == self.photograph)


def compute_profile_id(profile: Profile) -> str:
    """Return a key that changes whenever a row would. It is empty for the uncalibrated default."""
    return "" if profile == Profile() else key_of(profile.name, profile.weights, profile.margin)


# The disc locator that 0.2.0 shipped.
_FIRST_LOCATOR = "7511a6eda928406d39698b62"


def _from_version_1(old: Stored) -> Stored:
    row, reason = old["row"], old["row"].get("reason", "")
    sentences = {flag: re.escape(flag.sentence).replace(r"\{\}", ".+") for flag in Flag}
    new = {
        "flags": [flag.value for flag, sentence in sentences.items() if re.search(sentence, reason)],
        "measures": {column: row[column] for column in measurements.COLUMNS if column in row},
        "graders": row["agreement"] and 4,
        "zoo_version": "0.2.0",
    }
    pixel_mm = (row["pixel_height_mm"], row["pixel_width_mm"]) if "pixel_height_mm" in row else None
    return {
        "id": key_of(old["name"], old["key"]),
        "name": old["name"],
        "path": old["key"],
        "photograph": old["basis"],
        "salt": f"('0.2.0', '{{weights}}', '{_FIRST_LOCATOR}', {row['agreement']})",
        "listed": {"patient": row["patient"], "eye": row.get("eye"), "pixel_mm": pixel_mm},
        "row": row | new,
    }


FORMAT = Format(Entry, [_from_version_1, dict])  # Format 3 only adds fields that have defaults.
