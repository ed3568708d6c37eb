"""Packs on the Hugging Face Hub. Nothing else in a prediction opens a connection."""

import os
import re
from pathlib import Path

from zoo.core.errors import ZooError
from zoo.packs.pack import CARD, GRAPH, MANIFEST, TENSORS

PREFIX = "hf://"


def download_pack(address: str) -> Path:
    """Into the Hub's own cache, which also serves once there is no network. No file of code is fetched."""
    if not (parts := re.fullmatch(rf"{PREFIX}([\w.-]+/[\w.-]+)(?:@(\S+?))?/?", address)):
        raise ZooError(f"{address} is no address of weights. Write it as {PREFIX}OWNER/NAME or OWNER/NAME@REVISION.")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download

    files = [f"{folder}{name}" for folder in ("", "zoo_weights_*/") for name in (MANIFEST, TENSORS, GRAPH, CARD)]
    try:
        return Path(snapshot_download(parts[1], revision=parts[2], allow_patterns=files))
    except Exception as error:  # The client, its transport and the server each have errors of their own.
        raise ZooError(
            f"Could not fetch {address} ({type(error).__name__}). Check its name and your connection. For a private "
            "repository, run `hf auth login` first."
        ) from error
