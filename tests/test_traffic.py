"""Where commands connect to, as the kernel sees it, so that compiled libraries and W&B's own process count too."""

import re
import shutil
import sysconfig
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support import run, run_zoo
from tests.training.wandb_server import FailingWandb, Refusing, Wandb, serving, sync_as_printed
from zoo.runs.folder import Run

# The installed command, whose path W&B would take for the program's name.
ZOO = shutil.which("zoo", path=sysconfig.get_path("scripts"))


@pytest.fixture
def serve(monkeypatch):
    """Starts a local server and names it in a variable. One more stands in as the proxy to everywhere else."""
    with ExitStack() as stack:

        def start(variable, handler=Refusing):
            server = stack.enter_context(serving(handler))
            monkeypatch.setenv(variable, server.url)
            return server

        # The product's own defaults are on trial, not those of the other tests.
        for name in ("WANDB_MODE", "WANDB_API_KEY", "WANDB_ERROR_REPORTING", "ORT_DISABLE_TELEMETRY", "HF_HUB_OFFLINE"):
            monkeypatch.delenv(name, raising=False)
        for name in ("HOME", "HF_HOME", "NETRC"):
            monkeypatch.setenv(name, str(Path(name).absolute()))
        proxy = start("HTTPS_PROXY").url
        for name, value in {"https_proxy": proxy, "http_proxy": proxy, "no_proxy": "127.0.0.1"}.items():
            monkeypatch.setenv(name, value)
            monkeypatch.setenv(name.upper(), value)
        yield start


def ports_reached_by(*arguments, status=0):
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    tracer = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmsg,sendmmsg", "-o", "calls.txt"]
    done = run([*tracer, ZOO, *arguments], status=status)
    return set(map(int, re.findall(r"sin6?_port=htons\((\d+)\)", Path("calls.txt").read_text()))), done


def test_predict_score_and_compare_open_no_connection(serve, eyes, trained_run, with_plugin, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE", "cache")  # The run is packed first, which brings in torch and its exporter.
    assert not ports_reached_by("predict", eyes / "images", "--weights", trained_run, "--out", "out")[0]
    assert not ports_reached_by("score", "out/masks", eyes / "masks")[0]
    assert not ports_reached_by("compare", trained_run)[0]


def test_fit_reaches_the_model_hub_alone_and_says_what_to_do_without_it(serve, eyes):
    hub = serve("HF_ENDPOINT")
    ports, done = ports_reached_by("fit", "--model=unet_baseline", "--data.root", eyes, status=2)
    assert ports == {hub.server_port}
    assert any("mobilenetv3" in path for path, _ in hub.requests)
    assert done.stderr.startswith("Error: Could not fetch") and "--model.encoder_file" in done.stderr


def test_fit_reaches_nothing_without_a_login(serve, eyes, with_plugin):
    serve("WANDB_BASE_URL")
    ports, done = ports_reached_by("fit", "--model=tiny_net", "--data.root", eyes, "--trainer.max_epochs=1")
    assert not ports and "wandb sync" in done.stdout


def test_fit_reaches_wandb_alone_after_a_login_and_outlasts_its_server(serve, eyes, with_plugin, monkeypatch):
    wandb = serve("WANDB_BASE_URL", FailingWandb)
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    monkeypatch.setenv("WANDB_FINISH_TIMEOUT", "3")
    flags = ["--model=tiny_net", "--data.root", eyes, "--trainer.max_epochs=2", "--out=run"]
    ports, done = ports_reached_by("fit", *flags)
    assert ports == {wandb.server_port}
    sent = b"".join(body for _, body in wandb.requests)
    assert b"train/loss" in sent and str(eyes).encode() not in sent
    assert Run(Path("run")).is_finished() and "not all sent; upload what was logged" in done.stdout
    assert wandb.run["program"] == "zoo" and ZOO.encode() not in sent

    mended = serve("WANDB_BASE_URL", Wandb)
    sync_as_printed(done.stdout)
    assert mended.summary()["val/cup_f1"] == Run(Path("run")).read().evaluations["val"].cup_f1


def test_training_outlasts_wandbs_own_process(eyes, with_plugin):
    flags = ["--model=tiny_net", "--data.root", eyes, "--trainer.max_epochs=4", "--out=run"]
    done = run_zoo("fit", *flags, "--trainer.callbacks+=tests.training.callbacks.KillWandb")
    assert "W&B failed" in done.stderr and "Traceback" not in done.stderr
    assert Run(Path("run")).read().epochs == 4
