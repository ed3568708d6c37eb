"""The CDR's range as a user has calibrated it to her own grader, for one results folder."""

from dataclasses import dataclass, replace

from zoo.core.profiles import DEFAULT_PROFILE
from zoo.files.records import Format
from zoo.prediction.uncertainty import cdr_range
from zoo.results.row import Row

OWN_RANGE = "cdr_range.json"


@dataclass
class OwnRange:
    """
    Attributes:
        below: With `above`, what to add to the model's CDR to reach the range's two ends.
        held: The share of the references that it held, each time with the ends set on the other patients alone.
    """

    weights_id: str
    agreement: int | None
    below: float
    above: float
    references: int
    held: float
    profile: str = DEFAULT_PROFILE

    def apply(self, row: Row) -> Row:
        cdr = row.measures.get("vertical_cdr")
        if (
            cdr is None
            or row.review == "corrected"
            or (row.weights_id, row.agreement, row.profile) != (self.weights_id, self.agreement, self.profile)
        ):
            return row
        low, high = cdr_range(cdr, (cdr + self.below, cdr + self.above), 0)
        return replace(row, measures=row.measures | {"vertical_cdr_low": low, "vertical_cdr_high": high})


FORMAT = Format(OwnRange, [dict])  # Format 2 only adds `profile`.
