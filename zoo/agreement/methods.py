"""A paragraph for a paper's methods, with this comparison's own versions and counts."""

from collections import Counter
from collections.abc import Sequence

from zoo.agreement.figures import measure_in_words
from zoo.agreement.statistics import Agreement
from zoo.core.agreement import describe_agreement
from zoo.core.profiles import DEFAULT_PROFILE, Profile
from zoo.core.version import __version__
from zoo.results.row import Row

_CITATIONS = (
    "Bland JM, Altman DG. Statistical methods for assessing agreement between two methods of clinical measurement. "
    "Lancet 1986;327:307-310.",
    "McGraw KO, Wong SP. Forming inferences about some intraclass correlation coefficients. Psychological Methods "
    "1996;1:30-46.",
)


def methods_text(
    rows: Sequence[Row],
    key: str,
    found: Agreement,
    sources: dict[str, str],
    caveats: list[str],
    fitted_profiles: dict[str, Profile],
) -> str:
    """`rows` are those of all the photographs. `sources` are what their weights learnt from."""
    first, verdicts = rows[0], Counter(row.review for row in rows)
    versions = " and ".join(sorted({row.zoo_version for row in rows}))
    level = f", at {describe_agreement(first.agreement, first.graders)} graders" if first.graders else ""
    trained = f" These weights were trained on {'; '.join(sources)}." if sources else ""
    unmeasured = sum("vertical_cdr" not in row.measures and row.review != "rejected" for row in rows)
    sentences = [
        f"The optic disc and cup were sought automatically in {len(rows)} photographs with fundus-zoo "
        f"{versions}, using the weights “{first.weights}” (checksum {first.weights_id}){level}.{trained}",
        *_describe_profiles(rows, fitted_profiles),
        "The vertical cup-to-disc ratio (CDR) was the height of the cup divided by the height of the disc.",
        f"No CDR was obtained for {unmeasured} of the photographs." if unmeasured else "",
    ]
    if reviewed := len(rows) - verdicts[None]:
        sentences.append(
            f"The outlines of {reviewed} photographs were reviewed: {verdicts['accepted']} were accepted, "
            f"{verdicts['corrected']} corrected, and {verdicts['rejected']} rejected as ungradable."
        )
    else:
        sentences.append("The automatic outlines were used without correction.")
    left_out = f"; {found.left_out} more lacked a value on one side and were left out" if found.left_out else ""
    are_known = all(row.patient for row in rows if row.measures)
    counted = "" if are_known else ", where a photograph without a patient counts as one"
    drawn = f"{found.patients} patients{counted}" if 1 < found.patients < found.n else "photographs"
    intervals = f"Confidence intervals came from 2,000 bootstrap resamples of the {drawn}."
    icc = "" if found.icc is None else f"the ICC was {found.icc_text(2, '95% CI ')}"
    sentences += [
        f"Agreement with the reference was assessed on the {found.n} photographs that both had measured{left_out}.",
        *caveats,
        "We used the intraclass correlation coefficient (ICC) for absolute agreement of single measures in a two-way "
        "model [2], and the mean difference with its 95% limits of agreement [1].",
        f"{intervals} The statistics were computed with fundus-zoo {__version__}.",
    ]
    result = (
        f"For the {measure_in_words(key)}, {icc + ', ' if icc else ''}the mean difference from the reference was "
        f"{found.bias:+z.3f} (limits of agreement {found.lower:+z.3f} to {found.upper:+z.3f}), and the mean absolute "
        f"difference was {found.mean_absolute_error:.3f}."
    )
    cited = [f"{number}. {citation}" for number, citation in enumerate(_CITATIONS, 1)]
    credited = [f"- {name}: {terms}." for name, terms in sources.items()]
    blocks = ["## Methods", " ".join(filter(None, sentences)), "## Results", result, "## References", "\n".join(cited)]
    return "\n\n".join([*blocks, *(["The weights' training data:", "\n".join(credited)] if credited else [])]) + "\n"


def _describe_profiles(rows: Sequence[Row], fitted_profiles: dict[str, Profile]) -> list[str]:
    counts = Counter(row.profile for row in rows)
    if counts.keys() == {DEFAULT_PROFILE}:
        return ["The default grader profile was used."]
    sentences = []
    for name, count in counts.most_common():
        sentences.append(f"The grader profile “{name}” drew the outlines of {count} photographs.")
        if (profile := fitted_profiles.get(name)) and (fit := profile.fit):
            sentences.append(
                f"It was fitted to the reference {'masks' if fit.reference_type == 'masks' else 'vertical CDRs'} of "
                f"{fit.image_count} photographs of {fit.patient_count} patients, without retraining the network, and "
                "applied to the photographs that had not been reviewed."
            )
            if fit.cdr_error:
                sentences.append(
                    "In cross-validation over those patients, the mean absolute error of the vertical CDR was {:.3f} "
                    "with the default profile and {:.3f} with the fitted one.".format(*fit.cdr_error)
                )
            if fit.coverage_interval and profile.margin is not None:
                sentences.append(
                    "The cross-validated errors set the CDR's 80% predicted range to ±{:.3f} (95% interval of its "
                    "coverage {:.0%} to {:.0%}).".format(profile.margin, *fit.coverage_interval)
                )
    return sentences
