"""Averaging several weights, and weights on the Hugging Face Hub."""

import json
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import ModelCard

import zoo as package
from tests.support import ROOT, read_csv, run_zoo, save
from tests.training.wandb_server import Refusing, serving
from zoo.datasets.drawn import draw_eye
from zoo.datasets.generated import write_eyes

PIXELS = draw_eye(200, 500)[0]
COMMIT = "a" * 40


def test_the_folds_of_a_setting_are_averaged(zoo, fit, predict):
    for fold in (0, 1):
        fit(f"--data.fold={fold}", "--trainer.max_epochs=12", "--out", f"runs/fold{fold}")
    first, second, both = (package.load(own) for own in ("runs/fold0", "runs/fold1", "runs"))
    crop = np.random.default_rng(0).random((1, 3, *[first.pack.contract.size] * 2), np.float32)
    np.testing.assert_allclose(both.network(crop), (first.network(crop) + second.network(crop)) / 2, atol=1e-6)
    assert len(both.pack.provenance.image_hashes) == 11
    write_eyes(Path("new"), range(220, 223), 400)
    rows = predict("new/images", "--weights", "runs/fold0", weights="runs/fold1")
    assert {row["weights"] for row in rows.values()} == {"2 x a run of tiny_net"}
    assert {row["weights_id"] for row in rows.values()} == {both.pack.identity[:8]} != {first.pack.identity[:8]}
    zoo("test", "runs/fold0", "runs/fold1", "--data.root", "new", "--out", "scores")
    for scored in read_csv("scores/test_per_image.csv"):
        measured = float(rows[f"new/images/{scored['image']}"]["vertical_cdr"])
        assert float(scored["vertical_cdr"]) == pytest.approx(measured, abs=0.02)
    zoo("test", "runs/fold0", "--mirror", "--data.root", "new")
    assert "test" not in json.loads(Path("runs/fold0/metrics.json").read_text())


def test_with_the_mirrored_picture_left_and_right_are_alike(pack):
    plain, mirrored = package.load(pack), package.load(pack, mirror=True)
    crop = np.random.default_rng(0).random((1, 3, *[plain.pack.contract.size] * 2), np.float32)
    np.testing.assert_allclose(mirrored.network(crop[..., ::-1].copy())[..., ::-1], mirrored.network(crop), atol=1e-6)
    assert mirrored.pack.identity != plain.pack.identity and mirrored.predict(PIXELS).status == "ok"


def test_weights_that_see_other_crops_are_not_averaged(pack):
    with pytest.raises(package.ZooError, match="cannot be averaged: their size"):
        package.load([pack, ROOT / "weights/patch_cnn"])


def test_a_card_has_the_hubs_header(pack):
    header = ModelCard.load(pack / "zoo_weights_tiny/README.md").data
    assert (header.license, header.datasets, header.pipeline_tag) == ("other", ["own-data"], "image-segmentation")


class Hub(Refusing):
    """Serves `server.files` as the repository clinic/tiny."""

    def answer(self):
        self.server.requests.append(self.path)
        path, files = self.path.partition("?")[0], self.server.files
        status, content = 200, files.get(path.removeprefix(f"/clinic/tiny/resolve/{COMMIT}/"))
        if path.startswith("/api/models/clinic/tiny/tree"):
            listed = [{"type": "file", "path": name, "size": len(own), "oid": COMMIT} for name, own in files.items()]
            content = json.dumps(listed).encode()
        elif path.startswith("/api/models/clinic/tiny"):
            siblings = [{"rfilename": name} for name in files]
            content = json.dumps({"id": "clinic/tiny", "sha": COMMIT, "siblings": siblings}).encode()
        if content is None:
            status, content = 404, b""
        self.send_response(status)
        headers = {"Content-Length": len(content), "X-Repo-Commit": COMMIT, "ETag": sha256(content).hexdigest()}
        for key, value in headers.items():
            self.send_header(key, str(value))
        self.end_headers()
        self.wfile.write(content if self.command == "GET" else b"")

    do_GET = do_HEAD = answer


def test_a_pack_comes_from_the_hub_only_when_asked(pack, monkeypatch):
    with serving(Hub) as server:
        server.files = {path.name: path.read_bytes() for path in (pack / "zoo_weights_tiny").glob("*.*")}
        for key, value in {"HF_ENDPOINT": server.url, "HF_HOME": Path("hub").absolute(), "HF_HUB_OFFLINE": 0}.items():
            monkeypatch.setenv(key, str(value))
        # A very large inherited timeout raises OverflowError in the HTTP client.
        for name in ("HF_HUB_CACHE", "HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
            monkeypatch.delenv(name, raising=False)
        run_zoo("predict", save("Surname.png", PIXELS), "--weights", "clinic/tiny", "--out", "no", status=2)
        assert not server.requests
        run_zoo("predict", "Surname.png", "--weights", "hf://clinic/tiny", "--out", "out")
        failed = run_zoo("predict", "Surname.png", "--weights", "hf://clinic/other", "--out", "no", status=2)
    assert "Could not fetch hf://clinic/other" in failed.stderr
    assert not [path for path in server.requests if "Surname" in path or path.endswith(".py")]
    assert read_csv("out/measurements.csv")[0]["weights_id"] == package.load(pack).pack.identity[:8]
