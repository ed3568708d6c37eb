"""The manual as a user meets it: its commands run, on small models and demo eyes, and its links lead somewhere."""

import glob
import importlib
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.support import ROOT, SMALL, install, save, small_flags
from zoo.cli import COMMANDS, main
from zoo.cli.flags import fit_settings, study_settings
from zoo.datasets.drawn import draw_eye
from zoo.datasets.generated import write_eyes
from zoo.results.decisions import Decision
from zoo.runs.config import read_config
from zoo.training import study

# Later pages use the runs that earlier ones have made.
FIRST = [ROOT / "README.md", ROOT / "docs/training.md"]
PAGES = FIRST + sorted(set(ROOT.glob("docs/*.md")) - set(FIRST))
BRIEF = ["--trainer.max_epochs=1", "--trainer.limit_train_batches=1", "--data.batch_size=2", "--wandb.mode=disabled"]
OWN_EYES = ["--data.root=clinic", "--data.repeats=null", "--data.metadata=null"]
ONE_CPU = ["--trainer.devices=1", "--trainer.accelerator=cpu"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.S)


def lay_out_a_users_folders():
    for number in range(7):
        pixels, masks = draw_eye(300 + number, 400)
        name, part = f"drishtiGS_{number:03}", Path("data/Drishti-GS1_files", "Training" if number < 5 else "Test")
        save(part / "Images" / f"{name}.png", pixels)
        for structure, mask in (("OD", masks.disc), ("cup", masks.cup)):
            save(part / "GT" / name / "SoftMap" / f"{name}_{structure}segSoftmap.png", np.uint8(mask * 255))
        for folder in ("data/drishti-test-unanimous/masks", "predictions", "references") * (number > 4):
            save(Path(folder, f"{name}.png"), masks.to_grey())
    save("photographs/eye.jpg", pixels)
    Path("my_study.yaml").write_text(*blocks(ROOT / "docs/experiment.md", "yaml"))
    shutil.copytree(ROOT / "recipes", "recipes")
    shutil.copytree(ROOT / "zoo/packs/locator", "zoo/packs/locator")
    write_eyes(Path("clinic"), range(310, 315), 400)
    for number, name in enumerate(("refuge-crops", "REFUGE", "RIM-ONE_DL")):
        write_eyes(Path("data", name), range(350 + 5 * number, 355 + 5 * number), 400)
    cohort = [save(f"cohort/{number}.jpg", draw_eye(320 + number, 400)[0]).name for number in range(24)]
    Path("cohort.csv").write_text("image,patient\n" + "".join(f"{name},{n // 2}\n" for n, name in enumerate(cohort)))
    Path("grader.csv").write_text("image,VCDR\n" + "".join(f"{name},{0.3 + n / 99}\n" for n, name in enumerate(cohort)))


def review_everything(session, *_):
    """In place of a person at the page."""
    for number, entry in enumerate(session.entries):
        if outlines := session.outlines(entry):
            verdict = "corrected" if number % 2 else "accepted"
            session.decide(Decision(entry=entry.id, grader=session.grader, verdict=verdict, outlines=outlines), None)


def shrunk(arguments):
    """The same command, with the least training. A model is only made smaller where it starts anew."""
    if arguments[0] != "fit":
        return arguments
    request = fit_settings(arguments[1:])
    small = small_flags(request.model) if request.model in SMALL and not request.finetune else []
    data = OWN_EYES if "locator" in arguments else []  # Its recipe reads many more data sets.
    return [*arguments, *small, *data, *BRIEF, *ONE_CPU]


def commands():
    """Each line's words, as a shell would give them when its turn comes."""
    for block in (block for page in PAGES for block in blocks(page, "sh")):
        for line in block.replace("\\\n", "").splitlines():
            if words := shlex.split(line, comments=True):
                yield [found for word in words for found in ("*" in word and sorted(glob.glob(word))) or [word]]  # noqa: PTH207


@pytest.fixture
def brief_studies(monkeypatch):
    """A study trains its first setting alone, in this process, and on a second fold only where that is packed."""
    plan_all = study.plan_jobs

    def plan_few(settings):
        jobs = plan_all(settings)
        return [job for job in jobs if job.name == jobs[0].name][: 2 if Path(settings.out).name == "models" else 1]

    monkeypatch.setattr(study, "_zoo", lambda *words, **_: main(shrunk(list(map(str, words)))) == 0)
    monkeypatch.setattr(study, "plan_jobs", plan_few)


def test_the_manuals_commands_run(zoo, monkeypatch, with_plugin, brief_studies):
    lay_out_a_users_folders()
    monkeypatch.setattr("zoo.cli.review._serve", review_everything)
    install(ROOT / "weights/onh_net", "site/onh_net")  # As scripts/setup does.
    monkeypatch.syspath_prepend(Path("site/onh_net").absolute())
    ran = set()
    for words in commands():
        if start := next((n + 1 for n, word in enumerate(words) if word in ("zoo", "scripts/zoo")), None):
            if "runs/big" in words:  # Two launchers for one run. test_distributed.py starts such ranks.
                shutil.rmtree("runs/big", ignore_errors=True)
            result = zoo(*shrunk(words[start:]), status=2 if words[start] == "dashboard" else 0)
            assert words[start] != "dashboard" or re.search("wandb login|needs a terminal", result.err)
            ran.add(words[start])
        elif words[:2] == ["pip", "install"] and "/weights/" in words[-1]:
            folder, site = Path(words[-1]), Path("site", Path(words[-1]).name).absolute()
            if not site.exists():
                install(folder if folder.exists() else ROOT / folder, site)
                monkeypatch.syspath_prepend(site)
        else:  # Not for a test to run, but the files that it names must be there.
            named = [word for word in words if re.match(r"(\./)?(scripts|benchmarks|examples|recipes|zoo)/", word)]
            assert all((ROOT / word).exists() for word in named), words
    assert ran == set(COMMANDS)
    exec(*blocks(ROOT / "docs/prediction.md", "python"), names := {})
    assert names["result"].status == "ok"
    exec("".join(blocks(ROOT / "docs/training.md", "python")), names)
    assert names["found"]["disc"].shape == (400, 400)
    shutil.rmtree("runs")


def test_the_manuals_configs_are_valid(zoo):
    Path("fit.yaml").write_text(*blocks(ROOT / "docs/training.md", "yaml"))
    assert "fpn" in zoo("fit", "--config=fit.yaml", "--print_config").out
    Path("plan.yaml").write_text(*blocks(ROOT / "docs/comparing.md", "yaml"))
    assert list(study_settings(plan := read_config(Path("plan.yaml")), "plan", [], Path("out"), 1).runs) == list(
        plan["runs"]
    )


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_performance_page_is_what_its_script_writes(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    assert importlib.import_module("performance").page() == (ROOT / "docs/performance.md").read_text(encoding="utf-8")


def test_the_api_reference_is_what_its_script_writes(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    assert importlib.import_module("write_reference").page() == (ROOT / "docs/api.md").read_text(encoding="utf-8")
