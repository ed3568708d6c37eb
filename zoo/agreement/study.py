"""One `zoo agree`: pairing the two sides, the statistics, and the files for a paper."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zoo.agreement.figures import draw_agreement
from zoo.agreement.methods import methods_text
from zoo.agreement.overlap import learnt_from
from zoo.agreement.pairs import COMPARED, Reference, find_reviewer, read_reference
from zoo.agreement.statistics import Agreement, agreement, range_ends
from zoo.core.errors import ZooError, suggest
from zoo.files.guarded import Journal
from zoo.files.records import as_json, as_plain
from zoo.files.tables import csv_text
from zoo.files.writing import locked
from zoo.results.decisions import REVIEWS
from zoo.results.folder import ResultsFolder
from zoo.results.own_range import OwnRange
from zoo.results.row import Entry, Row

FORMAT = 1
MODEL = "model"
_LEAST_PAIRS = 3
_LEAST_TO_CALIBRATE = 20
_MOST_FIGURES = 6


@dataclass
class Pairs:
    entries: list[Entry]
    ours: np.ndarray
    theirs: np.ndarray

    @property
    def patients(self) -> list[str]:
        return [entry.patient_key for entry in self.entries]


class AgreementStudy:
    """
    Args:
        values: Whose values stand for the results: "model", or a grader's name. By default the table's, unless the
            reference is a review of these same results.
    """

    def __init__(self, results: ResultsFolder, reference: Path, values: str | None = None) -> None:
        self.results, entries = results, list(results.entries.values())
        graders = {grader for entry in entries for grader in entry.reviews}
        spelt = {grader.casefold(): grader for grader in graders}
        values = values and spelt.get(values.casefold(), values)
        if grader := find_reviewer(reference, entries):
            reference = results.folder / REVIEWS / f"{grader}.csv"
        if values not in (None, MODEL, *graders):
            raise ZooError(
                f"Nobody called '{values}' has reviewed {results.folder}. {suggest(str(values), [MODEL, *graders])}"
            )
        self._is_own_review = reference.resolve().parent == (results.folder / REVIEWS).resolve()
        self.values = values or (MODEL if self._is_own_review else None)
        self.rows = {entry.id: row for entry in entries if (row := self._row(entry))}
        self.reference: Reference = read_reference(reference, entries)
        fitted = {  # A profile is never scored on the patients that it was fitted to.
            entry.id
            for name, image_hashes in results.profiles.fitted_images.items()
            for entry in results.find_related_entries(set(image_hashes))
            if entry.row.profile == name
        }
        self._fitted_ids = fitted & self.reference.measures.keys()
        self._excluded_ids = {
            key for key in self._fitted_ids & self.rows.keys() if self.rows[key].review != "corrected"
        }
        self.rows = {key: row for key, row in self.rows.items() if key not in self._excluded_ids}
        self.pairs = {
            key: pairs for key in COMPARED if len((pairs := self._pairs(key, self.rows)).ours) >= _LEAST_PAIRS
        }
        if not self.pairs:
            advice = "Grade other eyes, or report the cross-validated error of `zoo calibrate`."
            raise ZooError(
                f"The results and {reference} have fewer than {_LEAST_PAIRS} measured photographs in common."
                + (f" {self._describe_exclusion()} {advice}" if self._excluded_ids else "")
            )
        self._learnt = learnt_from(results, [entry for entry in entries if self.reference.measures.get(entry.id)])
        listed = len(self.reference.measures) - len(self._excluded_ids)
        self.found: dict[str, Agreement] = {
            key: agreement(own.ours, own.theirs, own.patients, listed - len(own.ours))
            for key, own in self.pairs.items()
        }

    @property
    def side(self) -> str:
        """What to call the results' values."""
        if self.values not in (None, MODEL):
            return "Grader"
        return "Reviewed" if any(row.review for row in self.rows.values()) else "Automatic"

    def _describe_exclusion(self) -> str:
        return (
            f"{len(self._excluded_ids)} photographs with a reference were excluded from the comparison, because the "
            "grader profile was fitted to them or to other photographs of the same patients."
        )

    def caveats(self) -> list[str]:
        """Why this agreement may be higher than a fair one. Each is fit for a paper."""
        entries = next(iter(self.pairs.values())).entries
        learnt = sum(entry.id in self._learnt for entry in entries) if self.side != "Grader" else 0
        sentences = {
            self._describe_exclusion(): self._excluded_ids,
            "Two graders were compared with each other.": self.side == "Grader",
            "The reference grader reviewed the automatic outlines, and so was not independent of them.": (
                self._is_own_review
            ),
            f"The weights had been trained on {learnt} of the {len(entries)} compared photographs, so this agreement "
            "is likely to be higher than on new ones.": learnt,
        }
        return [sentence for sentence, holds in sentences.items() if holds]

    def summary(self) -> dict[str, object]:
        counts = {"without_a_reference": len(self.rows.keys() - self.reference.measures.keys())}
        counts["seen_in_training"] = sum(e.id in self._learnt for e in next(iter(self.pairs.values())).entries)
        counts["used_for_calibration"] = len(self._excluded_ids)
        profiles = sorted({entry.row.profile for entry in next(iter(self.pairs.values())).entries})
        return {
            **as_plain(self.found),
            **counts,
            "profiles": profiles,
            "unmatched_references": self.reference.unmatched,
            "format": FORMAT,
        }

    def write(self, out: Path) -> list[Path]:
        """Returns where files that the user had edited were kept."""
        main, columns = (
            next(iter(self.found)),
            ("n", "left_out", "icc", "bias", "lower", "upper", "mean_absolute_error"),
        )
        figures = [key for key in self.found if len(self.found) <= _MOST_FIGURES or key.endswith(("cdr", "ratio"))]
        summary = [
            {"measure": key, **vars(own), **dict(zip(("icc_low", "icc_high"), own.icc_interval or (), strict=False))}
            for key, own in self.found.items()
        ]
        values = [
            {"image": entry.row.image, "patient": entry.row.patient, "measure": key, "value": ours, "reference": theirs}
            for key in figures
            for entry, ours, theirs in zip(*(vars(self.pairs[key]).values()), strict=True)
        ]
        rows = [self.rows.get(entry.id, entry.row) for entry in self.results.entries.values()]
        files: dict[str, str | bytes] = {
            "agreement.json": as_json(self.summary()) + "\n",
            "agreement.csv": csv_text(["measure", *columns[:3], "icc_low", "icc_high", *columns[3:]], summary),
            "pairs.csv": csv_text(["image", "patient", "measure", "value", "reference"], values),
            "methods.md": methods_text(
                rows,
                main,
                self.found[main],
                self.results.training.sources,
                self.caveats(),
                self.results.profiles.fitted_profiles,
            ),
        }
        for key in figures:
            drawn = draw_agreement(key, self.pairs[key].ours, self.pairs[key].theirs, self.found[key], self.side)
            files |= {f"{key}.{suffix}": content for suffix, content in drawn.items()}
        with locked(out):
            journal, contents = (
                Journal(out / ".agreement.jsonl", FORMAT),
                {out / name: own for name, own in files.items()},
            )
            journal.refuse_foreign(contents)
            # The figure of a measure that an earlier reference had must not pass for this one's.
            earlier = (out / f"{key}.{suffix}" for key in COMPARED for suffix in ("pdf", "png"))
            journal.withdraw([path for path in earlier if path not in contents])
            return journal.publish(contents)

    def own_range(self) -> OwnRange:
        """From the model's own CDRs, on the gradable photographs that its weights have not learnt from."""
        gradable = (entry for entry in self.results.entries.values() if entry.shown.review != "rejected")
        profile, seen = self.results.profiles.active_profile.name, self._learnt | self._fitted_ids
        unseen = {entry.id: entry.row for entry in gradable if entry.id not in seen and entry.row.profile == profile}
        pairs = self._pairs("vertical_cdr", unseen)
        if len(pairs.ours) < _LEAST_TO_CALIBRATE or len(set(pairs.patients)) < _LEAST_TO_CALIBRATE / 2:
            raise ZooError(
                f"The range needs {_LEAST_TO_CALIBRATE} photographs of at least {_LEAST_TO_CALIBRATE // 2} patients "
                "that have a reference CDR and that "
                f"neither the weights nor the grader profile have learnt from. There are {len(pairs.ours)}."
            )
        below, above, held = range_ends(pairs.theirs - pairs.ours, pairs.patients)
        row = pairs.entries[0].row
        return OwnRange(row.weights_id, row.agreement, below, above, len(pairs.ours), held, profile)

    def _row(self, entry: Entry) -> Row | None:
        if self.values is None:
            return entry.shown
        return entry.row if self.values == MODEL else entry.reviews.get(self.values)

    def _pairs(self, key: str, rows: dict[str, Row]) -> Pairs:
        theirs = self.reference.measures
        both = [
            e
            for e in self.results.entries.values()
            if e.id in rows and key in rows[e.id].measures and key in theirs.get(e.id, {})
        ]
        return Pairs(
            both, np.array([rows[e.id].measures[key] for e in both]), np.array([theirs[e.id][key] for e in both])
        )
