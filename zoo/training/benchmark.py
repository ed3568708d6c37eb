"""Leave one data set out: each setting is trained once without each of its data sets, and then tested on them all."""

import re
from collections import Counter
from dataclasses import replace

from zoo.core.errors import ZooError
from zoo.data.sources import OWN_DATA, Source, read_sources
from zoo.training.study import StudyRun, StudySettings

_LOOKED_AT = 20
_NOT_IN_A_FOLDER = r"[^\w+-]+"


def leave_one_set_out(settings: StudySettings) -> StudySettings:
    """The study in which each run of this one stands for several.

    A set without outlines is only tested on, and one with discs but no cups is only learnt from.
    """
    runs = {}
    for name, run in settings.runs.items():
        data = run.fit.data
        data.check()
        sources = read_sources(data.roots, data.agreement, data.repeats, metadata=data.metadata)
        labelled = [source for source in sources if any(sample.read_masks for sample in source.samples)]
        _require_names(name, sources, labelled)
        for left_out in filter(_has_cups, labelled):
            learnt = [s for s in labelled if s is not left_out and (s.dataset.train or s.dataset.val)]
            tested = [source for source in sources if source not in learnt or source.dataset.test]
            own = replace(data, root=_roots(learnt), repeats=[s.repeats for s in learnt], test_root=_roots(tested))
            suffix = f"-without-{re.sub(_NOT_IN_A_FOLDER, '_', left_out.name)}"
            if name + suffix in runs:
                raise ZooError(f"{left_out.name} differs from another name only in signs. Rename it with ,name=")
            runs[name + suffix] = StudyRun(replace(run.fit, data=own), run.after and run.after + suffix, True, name)
    return replace(settings, runs=runs, baseline=None)


def _has_cups(source: Source) -> bool:
    readers = (sample.read_masks for sample in source.samples[:_LOOKED_AT] if sample.read_masks)
    return any(read(source.agreement or 1).cup is not None for read in readers)


def _roots(sources: list[Source]) -> list[str]:
    return [str(source.root) for source in sources]


def _require_names(run: str, sources: list[Source], labelled: list[Source]) -> None:
    if sum(map(_has_cups, labelled)) < 2:
        raise ZooError(f"To leave one data set out, {run} needs at least two with cups: --data.root DIR DIR.")
    # Namesakes are told apart only while both are in one run.
    names = Counter(
        source.root.options.get("name")
        or source.dataset.name
        or (source.root.folder and source.root.folder.resolve().name)
        for source in sources
    )
    if (twice := names.most_common(1)[0])[1] > 1:
        raise ZooError(f"Several data sets are called {twice[0] or OWN_DATA}. Name each, as in DIR,name=camera_1.")
