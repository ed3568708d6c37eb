"""A pack: a folder with a network's tensors, an ONNX graph that reads them, a manifest and a model card."""

from pathlib import Path

from zoo.core.errors import ZooError
from zoo.files.hashing import file_hash, text_key
from zoo.packs.manifest import MANIFEST_FORMAT

MANIFEST = "manifest.json"
TENSORS = "weights.safetensors"
GRAPH = "graph.onnx"
CARD = "README.md"
_IDENTIFYING = ("size", "view", "span", "structures", "levels", "cleanup")


class Pack:
    """Opening one checks it against its manifest."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tensors, self.graph = folder / TENSORS, folder / GRAPH
        self.manifest = manifest = MANIFEST_FORMAT.read(folder / MANIFEST)
        self.name, self.contract, self.provenance = manifest.name, manifest.contract, manifest.provenance
        for path in (self.tensors, self.graph):
            if not path.is_file() or file_hash(path) != manifest.sha256.get(path.name):
                raise ZooError(f"{path} is missing or damaged: it fails its checksum. Install the pack again.")

    @property
    def identity(self) -> str:
        """Changes whenever the pack's predictions could.

        Stored results hold it. So its text is spelt out, and no new field of a class can change it.
        """
        checksums = [self.manifest.sha256[name] for name in (TENSORS, GRAPH)]
        contract = ", ".join(f"{name}={getattr(self.contract, name)!r}" for name in _IDENTIFYING)
        margin = self.manifest.calibration.margin or self.provenance.cdr_margin
        # The learned profiles are in the manifest alone. A pack without any keeps the identity that it always had.
        basis_id = self.manifest.profiles.basis_id
        return text_key(f"({checksums}, Contract({contract}), {self.provenance.agreement}, {margin}){basis_id}")
