"""The wheel that pip builds from a git URL, used far from the checkout and from a folder that it may not change."""

import os
import shutil
import subprocess
import sys
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support import ROOT, install, read_csv, run, small_flags
from zoo import __version__


@pytest.fixture
def url():
    if not shutil.which("git"):
        pytest.skip("needs git")
    ignored = shutil.ignore_patterns("__pycache__")
    for name in ("zoo", "recipes", "lite", "weights/patch_cnn"):
        shutil.copytree(ROOT / name, Path("source") / name, ignore=ignored)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore", ".gitattributes"):
        shutil.copy(ROOT / name, "source")
    git = ["git", "-C", "source", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        run([*git, *arguments])
    return f"git+{Path('source').absolute().as_uri()}"


@pytest.fixture
def wheel(url):
    run([sys.executable, "-m", "pip", "wheel", "--no-index", "--no-build-isolation", "--no-deps", url])
    install(f"{url}#subdirectory=weights/patch_cnn", "packs")
    shutil.rmtree("source", ignore_errors=True)
    return next(Path().glob("fundus_zoo-*.whl"))


def test_an_installed_wheel_trains_a_recipe_and_predicts_with_a_pack(wheel, eyes):
    weights = [name for name in zipfile.ZipFile(wheel).namelist() if name.endswith(".safetensors")]
    assert weights == [f"zoo/packs/{name}/weights.safetensors" for name in ("gradability", "locator")]
    run([sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--target", "site", wheel])
    files = sorted(Path("site").rglob("*"))
    variables = {"PYTHONPATH": os.pathsep.join(["site", "packs"]), "PYTHONDONTWRITEBYTECODE": "1"}

    def python(*arguments):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.check_output(command, env=os.environ | variables, stdin=subprocess.DEVNULL, text=True)

    assert Path(python("-c", "import zoo; print(zoo.__file__)").strip()).is_relative_to(Path("site").absolute())
    budget = ["--trainer.max_steps=1", "--trainer.precision=32", "--wandb.mode=disabled"]
    python("-m", "zoo", "fit", "--config=gl_net_cpu", *small_flags("gl_net"), "--data.root=demo", *budget, "--out=run")
    shutil.rmtree("run/checkpoints")
    python("-m", "zoo", "predict", eyes / "images/eye_100.png", "--weights=patch_cnn", "--out=out")
    assert [(row["weights"], row["status"]) for row in read_csv("out/measurements.csv")] == [("patch_cnn", "ok")]
    assert sorted(Path("site").rglob("*")) == files


def test_the_light_install_measures_with_its_own_dependencies_alone(url):
    """Its environment holds links to the packages that it asks for, and to theirs, and to nothing else."""
    run([sys.executable, "-m", "venv", "--without-pip", "light"])
    python, site = Path("light/bin/python").absolute(), next(Path("light/lib").glob("*/site-packages"))
    options = ["--no-index", "--no-build-isolation", "--no-deps", "--target", site]
    run([sys.executable, "-m", "pip", "install", *options, f"{url}#subdirectory=lite", ROOT / "weights/onh_net"])
    (lite,) = metadata.distributions(name="fundus-zoo-lite", path=[str(site)])
    waiting, linked = list(lite.requires), set()
    while waiting:
        needed = Requirement(waiting.pop())
        if needed.name not in linked and (not needed.marker or needed.marker.evaluate({"extra": ""})):
            linked.add(needed.name)
            waiting += (found := metadata.distribution(needed.name)).requires or []
            for top in {file.parts[0] for file in found.files} - {"..", *os.listdir(site)}:  # noqa: PTH208
                (site / top).symlink_to(found.locate_file(top))
    assert "torch" not in linked and lite.version == __version__
    assert lite.metadata["Requires-Python"] == metadata.metadata("fundus-zoo")["Requires-Python"]
    assert str(site.absolute()) in run([python, "-m", "pip", "--version"]).stdout  # Error messages suggest this pip.
    Path("work").mkdir()
    variables = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    subprocess.run([python, ROOT / "scripts/try_lite.py"], cwd="work", env=variables, check=True)
