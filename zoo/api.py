"""`zoo.load`: from any kind of weights to something that predicts."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from zoo.core.errors import ZooError
from zoo.core.install import naming_the_full_install
from zoo.files.folders import cache_folder
from zoo.files.hashing import file_hash, key_of
from zoo.packs.lookup import Weights, default_weights, each_of, find_weights, list_available_packs
from zoo.packs.manifest import MANIFEST_FORMAT
from zoo.packs.pack import Pack
from zoo.prediction.averaging import AveragedPacks, averaged
from zoo.prediction.batching import batched
from zoo.prediction.pipeline import Network
from zoo.prediction.predictor import Predictor
from zoo.prediction.runtime import OnnxNetwork
from zoo.runs.folder import Run

if TYPE_CHECKING:
    from zoo.results.row import Entry


@naming_the_full_install()
def load(
    weights: Weights | Sequence[Weights] | None = None,
    device: str = "cpu",
    *,
    mirror: bool = False,
    profile: str | Path | None = None,
) -> Predictor:
    """Open trained weights for prediction.

    Args:
        weights: An installed pack's name, the path of a pack or a run, or `hf://OWNER/NAME`. By default, onh_net.
            Several are averaged.
        device: "cpu" runs on ONNX Runtime. Any other torch device, such as "cuda" or "mps", runs on torch.
        mirror: Average with the outline of the mirrored picture too.
        profile: The grader profile to outline with: a name in `zoo list`, or a file from `zoo calibrate`.
    """
    named = each_of(default_weights() if weights is None else weights)
    packs = [found if isinstance(found, Pack) else _pack_of(found) for found in map(find_weights, named)]
    joint = AveragedPacks(packs, named, mirror) if mirror or len(packs) > 1 else packs[0]
    networks = [OnnxNetwork(pack.graph) if device == "cpu" else _on_torch(pack, device) for pack in packs]
    predictor = Predictor(joint, averaged(networks, mirror, packs[0].contract), list(map(str, named)), mirror, device)
    predictor.profile = predictor.get_profile(profile)
    return predictor


def load_recorded(entry: Entry, device: str = "cpu") -> Predictor:
    """Open the weights that measured `entry`, by their checksum. After an upgrade, a pack's name stands for others."""
    recorded = entry.weights or [entry.row.weights]
    for weights in chain([recorded], list_available_packs()):
        with suppress(ZooError):
            if (predictor := load(weights, mirror=entry.mirror)).pack.identity.startswith(entry.row.weights_id):
                break
    else:
        raise ZooError(
            f"These results were measured with {', '.join(recorded)} (checksum {entry.row.weights_id}), and no "
            "installed pack has that checksum. To keep those weights, install them; onh_net 2.0 is the pack "
            "weights/onh_net_2. To measure every photograph again with other weights, pass --weights onh_net."
        )
    return predictor if device == "cpu" else load(weights, device, mirror=entry.mirror)


def _pack_of(checkpoint: Path) -> Pack:
    """A checkpoint is packed into the cache on its first use. After that it needs no torch."""
    folder = (
        cache_folder()
        / "packs"
        / key_of(MANIFEST_FORMAT.version, file_hash(checkpoint), Run(checkpoint.parent.parent).is_finished())
    )
    if not folder.exists():
        from zoo.export.builder import staging, write_pack
        from zoo.models.factory import read_trained

        trained = read_trained(checkpoint)
        with staging(folder) as staged:
            write_pack(trained, staged, f"a run of {trained.description.model}")
    return Pack(folder)


def _on_torch(pack: Pack, device: str) -> Network:
    from zoo.models.factory import read_trained

    model = read_trained(pack.folder).build().eval()
    try:
        return batched(model.to(device).infer)
    except (RuntimeError, AssertionError) as error:
        raise ZooError(
            f"The device '{device}' cannot be used. Give cpu, or cuda or mps where torch finds one."
        ) from error
