"""Full disks, read-only folders and files that are not what they seem: one message that names the file, and no loss."""

import json
import os
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
import yaml

from tests.support import ZOO, read_csv, run
from zoo import FundusDataModule
from zoo.files.writing import locked, replacing
from zoo.runs.config import read_config
from zoo.runs.folder import Run

QUICK = ["--model=tiny_net", "--trainer.max_epochs=2", "--wandb.mode=disabled"]


@contextmanager
def disk_full_beyond(size):
    resource = pytest.importorskip("resource", reason="needs a limit on the size of files")
    before, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)


def without_privileges(*arguments):
    """Root may write anywhere, so it gives that up for this command."""
    if os.name != "posix" or (os.geteuid() == 0 and not shutil.which("setpriv")):
        pytest.skip("needs a folder that cannot be written to")
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    (line,) = run([*prefix, *ZOO, *arguments], status=2).stderr.splitlines()
    return line


def test_predict_goes_on_after_a_full_disk(zoo, eyes, pack):
    command = ["predict", eyes / "images", "--weights", pack, "--out", "out"]
    with disk_full_beyond(3000):
        assert zoo(*command, status=2).err.startswith(f"Error: out{os.sep}")
    zoo(*command)
    assert [row["status"] for row in read_csv("out/measurements.csv")] == ["ok"] * 11
    assert not list(Path("out").rglob("*partial"))


def test_a_full_disk_spares_the_checkpoint_before(zoo, eyes, with_plugin):
    zoo("fit", *QUICK, "--data.root", eyes, "--out", "run")
    last = Run(Path("run")).last
    saved = last.read_bytes()
    with disk_full_beyond(len(saved) - 1000):
        assert "last.ckpt. Is the disk full?" in zoo("fit", "--resume=run", "--trainer.max_epochs=3", status=2).err
    assert last.read_bytes() == saved
    zoo("fit", "--resume=run", "--trainer.max_epochs=3")
    assert Run(Path("run")).read().epochs == 3


def test_a_full_disk_leaves_no_half_of_a_pack(zoo, trained_run, with_plugin):
    with disk_full_beyond(1000):
        assert zoo("pack", trained_run, "--out", "pack", status=2).err.startswith("Error: pack: ")
    assert not list(Path().iterdir())


def test_read_only_folders_are_named(eyes, pack, trained_run, monkeypatch):
    Path("shut").mkdir(mode=0o500)
    predict = ["predict", eyes / "images", "--weights"]
    assert "shut cannot be written to" in without_privileges(*predict, pack, "--out", "shut")
    assert "shut/new: Permission denied" in without_privileges("compare", trained_run, "--out", "shut/new")
    monkeypatch.setenv("ZOO_CACHE", "shut/cache")
    assert "Set the variable ZOO_CACHE" in without_privileges(*predict, trained_run, "--out", "out")


def test_leftovers_of_a_kill_are_removed_but_not_from_a_running_commands_folder():
    with locked(Path("out/run")), replacing(Path("out/run/checkpoints/last.ckpt")):
        Path("out/.left.zoo-partial").touch()
        with locked(Path("out")):
            assert not Path("out/.left.zoo-partial").exists()
    assert Path("out/run/checkpoints/last.ckpt").exists()


def test_an_archive_is_not_taken_for_a_folder(zoo, eyes, pack, with_plugin):
    archive = shutil.make_archive("clinic", "zip", eyes)
    commands = (
        ["fit", *QUICK, "--data.root", archive],
        ["score", archive, eyes / "masks"],
        ["compare", archive],
        ["predict", archive, "--weights", pack, "--out", "out"],
    )
    for command in commands:
        assert "clinic.zip" in (message := zoo(*command, status=2).err) and "unpack it first" in message


def test_a_test_photograph_that_was_learnt_is_counted(zoo, trained_run, own_eyes, with_plugin):
    scores = json.loads(zoo("test", trained_run, "--data.root", own_eyes, "--out=out", "--json").out)
    assert scores["seen_in_training"] == len(FundusDataModule(str(own_eyes)).samples("train"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_saved_on_windows(zoo, encoding):
    text = "# Für die Übung\r\nmodel: patch_cnn\r\ndata:\r\n  root: C:\\Daten\\Müller\r\n"
    Path("c.yaml").write_bytes(text.encode(encoding))
    assert yaml.safe_load(zoo("fit", "--config=c.yaml", "--print_config").out)["data"]["root"] == "C:\\Daten\\Müller"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('data:\n  root: "C:\\Users\\me"', "Write a Windows path without quotes"),
        ("data:\n\troot: x", "Indent with spaces"),
        ("data: {fold: 1}\ndata: {root: x}", "Line 3 repeats 'data'"),
        ("data: {root: \0}", "Save it as plain text in UTF-8"),
        ("data: some/folder", "c.yaml"),
        ("trainer: {max_epochs: many}", "c.yaml"),
        ("out: 2027-13-45", "c.yaml is not valid YAML"),
    ],
)
def test_a_mistyped_config(zoo, text, message):
    Path("c.yaml").write_text(f"model: patch_cnn\n{text}\n", encoding="cp1252")
    assert message in zoo("fit", "--config=c.yaml", status=2).err


def test_overriding_a_merged_key_is_no_repeat():
    Path("c.yaml").write_text("a: {b: {c: &deep {<<: {lr: 1}, lr: 2}}}\nd: {<<: *deep}")
    assert read_config(Path("c.yaml"))["d"] == {"lr": 2}


def test_damaged_and_foreign_checkpoints(zoo, trained_run, eyes, with_plugin):
    run = Run(shutil.copytree(trained_run, Path("run")))
    whole = torch.load(run.best, weights_only=True)
    for path in (run.best, run.last):
        path.write_bytes(path.read_bytes()[:2000])
    for command in (["fit", "--resume=run"], ["test", "run"], ["predict", eyes / "images", "--weights=run", "--out=o"]):
        assert ".ckpt is cut short" in zoo(*command, status=2).err
    for foreign, message in ((whole["state_dict"], "not written by"), ({"zoo": whole["zoo"]}, "lost its weights")):
        torch.save(foreign, "other.ckpt")
        assert message in zoo("fit", "--finetune=other.ckpt", status=2).err


def test_nothing_that_predict_or_compare_reads_can_run_code(zoo, trained_run, pack, eyes, with_plugin):
    run = Run(shutil.copytree(trained_run, Path("run")))
    predict = ["predict", eyes / "images/eye_100.png", "--out=out", "--weights"]
    config = run.read_config()
    config["trainer"]["callbacks"] = [{"class_path": "logging.FileHandler", "init_args": {"filename": "sprung"}}]
    run.config.write_text(yaml.safe_dump(config))
    zoo("compare", "run")
    zoo("test", "run", "--split=val")
    zoo(*predict, "run")
    run.config.write_text("model: !!python/object/apply:os.mkdir [sprung]")
    assert "config.yaml is not valid YAML" in zoo("compare", "run", status=2).err
    run.config.write_text("model: tiny_net")
    assert "config.yaml has lost" in zoo("compare", "run", status=2).err

    (folder,) = shutil.copytree(pack, Path("pack")).glob("zoo_weights_*")
    (folder / "__init__.py").write_text("open('sprung', 'w')")
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"model": "os:mkdir", "arguments": {"path": "sprung"}}))
    zoo(*predict, "pack")
    assert "There is no model 'os:mkdir'" in zoo(*predict, "pack", "--device=meta", status=2).err
    assert not Path("sprung").exists()
