"""scripts/setup, with a stub in place of uv so that nothing is downloaded, and the Python version that it selects."""

import os
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

from tests.support import ROOT, run

PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()
UV_STUB = f"""#!/bin/sh
echo "$@" >> ../uv.log
if [ "$1" = venv ]; then rm -rf .venv; mkdir -p .venv/bin; ln -s "{sys.executable}" .venv/bin/python; fi
[ ! -e ../fail-$1 ]
"""


def write_executable(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # Never write through a symlink to the real interpreter.
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture
def run_setup(monkeypatch):
    """Runs the script in a minimal clone, and returns the subcommands that it called uv with."""
    if os.name != "posix":
        pytest.skip("needs bash")
    for name in ("scripts/setup", ".python-version", "pyproject.toml", "weights/onh_net/pyproject.toml"):
        Path("clone", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, Path("clone", name))
    write_executable(Path("bin/uv"), UV_STUB)
    monkeypatch.setenv("PATH", str(Path("bin").absolute()), prepend=os.pathsep)

    def call(*arguments, status=0):
        Path("uv.log").write_text("")
        assert run(["clone/scripts/setup", *arguments], status=status).stdout == ""
        return [line.split()[0] for line in Path("uv.log").read_text().splitlines()]

    return call


def test_setup_installs_once_for_each_extra_and_again_when_metadata_changes(run_setup):
    assert run_setup() == ["venv", "pip"]
    assert f"--python {PYTHON_VERSION} .venv" in Path("uv.log").read_text()
    assert "--editable weights/onh_net" in Path("uv.log").read_text()
    assert (run_setup(), run_setup("dev"), run_setup("dev")) == ([], ["pip"], [])
    for path in (Path("clone/pyproject.toml"), Path("clone/weights/onh_net/pyproject.toml")):
        path.write_text(path.read_text() + "# changed\n")
        assert (run_setup(), run_setup()) == (["pip"], [])


@pytest.mark.parametrize("interpreter", ["echo 3.11", f"echo {PYTHON_VERSION}t", "exit 127"])
def test_setup_replaces_an_environment_with_another_or_a_broken_interpreter(run_setup, interpreter):
    run_setup()
    write_executable(Path("clone/.venv/bin/python"), f"#!/bin/sh\n{interpreter}\n")
    assert run_setup() == ["venv", "pip"]


def test_setup_retries_a_failed_install(run_setup):
    Path("fail-pip").touch()
    run_setup(status=1)
    Path("fail-pip").unlink()
    assert run_setup() == ["pip"]


def test_requires_python_admits_only_the_version_in_python_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    versions = [f"3.{minor}" for minor in range(8, 30)]
    assert list(SpecifierSet(project["requires-python"]).filter(versions)) == [PYTHON_VERSION]
