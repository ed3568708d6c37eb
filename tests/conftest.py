import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import filelock
import pytest

from tests.support import ROOT, install, read_csv, run_zoo
from zoo.cli import main


def pytest_configure(config):
    os.environ |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "OMP_NUM_THREADS": "1"}
    os.environ.pop("ZOO_DEBUG", None)


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """Builds a folder once for all of xdist's workers."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def once(name, build):
        with filelock.FileLock(base / f"{name}.lock"):
            if not (base / f"{name}.done").exists():
                shutil.rmtree(base / name, ignore_errors=True)
                build(base / name)
                (base / f"{name}.done").touch()
        return base / name

    return once


@pytest.fixture(scope="session", autouse=True)
def _own_cache(shared):
    os.environ["ZOO_CACHE"] = str(shared("cache", Path.mkdir))


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("ZOO_TEST_DATA")
    if not folder or not (ROOT / folder).is_dir():
        pytest.skip("needs real data: set ZOO_TEST_DATA, as docs/development.md describes")
    return (ROOT / folder).resolve()


@pytest.fixture(scope="session")
def eyes(shared):
    """Eleven demo eyes in images/ and masks/, which the locator has not learnt from. Do not change them."""
    from zoo.datasets.generated import write_eyes

    return shared("eyes", lambda folder: write_eyes(folder, range(100, 111), size=512))


@pytest.fixture
def own_eyes(eyes, tmp_path):
    return Path(shutil.copytree(eyes, tmp_path / "clinic"))


@pytest.fixture(scope="session")
def plugin(shared):
    """The example plugin, installed by pip into a folder of its own."""
    return shared("plugin", lambda folder: install(ROOT / "examples" / "zoo-example-plugin", folder))


@pytest.fixture
def with_plugin(plugin, monkeypatch):
    monkeypatch.syspath_prepend(plugin)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(plugin), str(ROOT)]))


@pytest.fixture(scope="session")
def trained_run(shared, eyes, plugin):
    """A run of the example plugin's model that outlines demo eyes well. Copy it before changing it."""

    def train(folder):
        flags = ["--model", "tiny_net", "--data.root", eyes, "--trainer.max_epochs", 50, "--out", folder]
        run_zoo("fit", *flags, "--wandb.mode", "disabled", path=[plugin])

    return shared("trained_run", train)


@pytest.fixture(scope="session")
def pack(shared, trained_run, plugin):
    return shared("pack", lambda folder: run_zoo("pack", trained_run, "--name", "tiny", "--out", folder, path=[plugin]))


@dataclass
class Result:
    status: int
    out: str
    err: str


@pytest.fixture
def zoo(capsys):
    """Calls the command in this process, and checks its exit status."""

    def call(*arguments, status=0):
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code or 0
        result = Result(code, *capsys.readouterr())
        assert result.status == status, result
        return result

    return call


@pytest.fixture
def page():
    """A browser tab that fails its test on any script error, or any request beyond this machine."""
    from playwright.sync_api import sync_playwright

    program = os.environ.get("ZOO_TEST_BROWSER") or shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        pytest.skip("needs Chromium on the PATH or in ZOO_TEST_BROWSER")
    with sync_playwright() as playwright:
        page, problems = playwright.chromium.launch(executable_path=program).new_context().new_page(), []
        page.on("pageerror", lambda error: problems.append(error))
        page.route(
            re.compile(r"^(?!file:|data:|http://127\.0\.0\.1:)"), lambda route: problems.append(route.request.url)
        )
        yield page
        assert not problems


@pytest.fixture
def predict(zoo, pack):
    """Measures in/ into out/, and gives the newest row of each path."""

    def call(*arguments, out="out", status=0, weights=pack):
        call.printed = zoo("predict", *(arguments or ["in"]), "--weights", weights, "--out", out, status=status)
        return {row["image"]: row for row in read_csv(f"{out}/measurements.csv")} if status < 2 else None

    return call


@pytest.fixture
def measured(monkeypatch):
    """Collects a mark for each photograph that goes through the networks."""
    from zoo.prediction.predictor import Predictor

    calls, run = [], Predictor.run
    monkeypatch.setattr(Predictor, "run", lambda *arguments: calls.append(1) or run(*arguments))
    return calls


@pytest.fixture
def fit(zoo, eyes, with_plugin):
    """A few epochs of the example plugin's model, on demo eyes unless other data is named."""

    def call(*flags, **options):
        data = [] if "--data.root" in flags else ["--data.root", eyes]
        return zoo(
            "fit", "--model=tiny_net", *data, "--trainer.max_epochs=3", "--wandb.mode=disabled", *flags, **options
        )

    return call
