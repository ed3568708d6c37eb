"""What is known about a photograph beside its pixels."""

import re
import unicodedata
from dataclasses import dataclass, field, fields
from typing import Self

from zoo.core.errors import ZooError

_EYES = dict.fromkeys(("r", "od", "re", "right", "righteye"), "right") | dict.fromkeys(
    ("l", "os", "le", "left", "lefteye"), "left"
)


@dataclass(frozen=True)
class Metadata:
    patient: str | None = None
    eye: str | None = None  # "left" or "right"
    pixel_mm: tuple[float, float] | None = None  # a pixel's height and width
    diagnosis: str | None = None  # "glaucoma", "normal" or "suspect"
    own: dict[str, str] = field(default_factory=dict)  # the table's other columns, by their headings

    def over(self, other: Metadata) -> Self:
        """These facts, with the gaps filled from the other's."""
        return type(self)(*(getattr(self, fact.name) or getattr(other, fact.name) for fact in fields(self)))


def parse_eye(text: str) -> str | None:
    return _EYES.get(letters(text))


def patient_spelling(patient: str) -> str:
    """P07 and p07 are one patient, and so are 007 and the 7 that a spreadsheet makes of it."""
    return patient.casefold().strip().lstrip("0") or "0"


def is_pixel_size(mm: float) -> bool:
    """A disc is about 1.8 mm wide, so a size far off is a placeholder or in another unit."""
    return 0.0001 <= mm <= 0.5


def check_pixel_size(mm: float, written: str) -> tuple[float, float]:
    """A square pixel's height and width."""
    if not is_pixel_size(mm):
        raise ZooError(f"{written} is no pixel size between 0.1 um and 0.5 mm.")
    return mm, mm


def plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip()


def letters(text: str) -> str:
    return re.sub(r"[\W_]", "", plain(text))
