"""Names for models and data sets. Nothing that a name stands for is imported until it is chosen."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from zoo.core.errors import ZooError, suggest

OURS = "fundus-zoo"


@dataclass(frozen=True)
class Entry:
    name: str
    target: Any  # "module:attribute", or the object itself
    package: str
    summary: str


class Registry:
    """Built-in entries, those of other packages' entry points, and those registered in this process."""

    def __init__(self, kind: str, group: str, built_in: dict[str, tuple[str, str]]) -> None:
        self.kind = kind
        self.group = group
        self._built_in = [Entry(name, target, OURS, summary) for name, (target, summary) in built_in.items()]
        self._registered: dict[str, Entry] = {}

    def entries(self) -> list[Entry]:
        from importlib.metadata import entry_points  # Imported late: it is most of the time that `import zoo` takes.

        installed = [
            Entry(point.name, point.value, point.dist.name, point.dist.metadata.json.get("summary", ""))  # type: ignore[arg-type]
            for point in entry_points(group=self.group)
            if point.dist
        ]
        return sorted([*self._built_in, *installed, *self._registered.values()], key=lambda entry: entry.name)

    def names(self) -> list[str]:
        """The built-in ones' names, and those of plugins."""
        return sorted({entry.name for entry in self.entries()})

    def find(self, name: str) -> Entry:
        found = [entry for entry in self.entries() if entry.name == name]
        if not found:
            raise ZooError(f"There is no {self.kind} '{name}'. {suggest(name, self.names())}")
        if len(found) > 1:
            raise self._clash(*found)
        return found[0]

    def load(self, name: str) -> Any:
        entry = self.find(name)
        if not isinstance(entry.target, str):
            return entry.target
        try:
            return pkgutil.resolve_name(entry.target)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise ZooError(f"The {self.kind} '{name}' from {entry.package} failed to load. {cause}") from error

    def register[T](self, name: str) -> Callable[[T], T]:
        """A decorator that adds a class or function. Running a notebook cell again replaces its entry."""

        def add(target: Any) -> Any:
            new = Entry(name, target, target.__module__, (target.__doc__ or "").strip().partition("\n")[0])
            for old in self.entries():
                if old.name != name or (old is self._registered.get(name) and old.package == new.package):
                    continue
                if old.target == f"{target.__module__}:{target.__qualname__}":
                    return target  # Its package's entry point already names it.
                raise self._clash(old, new)
            self._registered[name] = new
            return target

        return add

    def _clash(self, *entries: Entry) -> ZooError:
        packages = " and ".join(entry.package for entry in entries)
        return ZooError(f"{packages} both offer a {self.kind} '{entries[0].name}'. Uninstall or rename one.")


MODELS = Registry(
    "model",
    "fundus_zoo.models",
    {
        "gl_net": ("zoo.models.gl_net.module:GLNet", "VGG16 U-Net trained against a conditional discriminator"),
        "gradability": ("zoo.models.gradability:Gradability", "scores how gradable a disc is, for `zoo predict`"),
        "locator": ("zoo.models.locator.module:Locator", "finds the disc in a whole photograph, for the other models"),
        "m_net": ("zoo.models.m_net:MNet", "a multi-scale U-Net in polar coordinates"),
        "onh_net": ("zoo.models.onh_net.module:OnhNet", "our own: every agreement level, and the CDR's range"),
        "patch_cnn": ("zoo.models.patch_cnn.module:PatchCNN", "classifies each pixel from a large patch around it"),
        "stack_u_net": ("zoo.models.stack_u_net:StackUNet", "a cascade of light U-Nets"),
        "unet_baseline": (
            "zoo.models.unet_baseline:UNetBaseline",
            "a U-Net, or another smp network, on a timm encoder",
        ),
    },
)

DATASETS = Registry(
    "data set",
    "fundus_zoo.datasets",
    {
        "acrima": ("zoo.datasets.acrima:acrima", "ACRIMA: diagnoses, and no outlines"),
        "chaksu": ("zoo.datasets.chaksu:chaksu", "Chaksu: five graders and three cameras"),
        "clutter": ("zoo.datasets.generated:clutter", "generated pictures that are no fundus, for the locator"),
        "demo": ("zoo.datasets.generated:demo", "generated eyes, used when no data is named"),
        "dofe": ("zoo.datasets.dofe:dofe", "DoFE's four domains of disc crops"),
        "drishti_gs": ("zoo.datasets.drishti:drishti_gs", "Drishti-GS1: four graders"),
        "folders": ("zoo.datasets.folders:folders", "your own images/ and masks/, or LabelMe files"),
        "g1020": ("zoo.datasets.g1020:g1020", "G1020"),
        "idrid": ("zoo.datasets.idrid:idrid", "IDRiD: discs, and no cups"),
        "no_disc": ("zoo.datasets.folders:no_disc", "a folder of pictures that show no disc, for the locator"),
        "origa": ("zoo.datasets.origa:origa", "ORIGA"),
        "photographs": ("zoo.datasets.folders:photographs", "a folder of photographs alone, for --data.unlabelled"),
        "palm": ("zoo.datasets.folders:palm", "as folders, with PALM's credit and terms for the model card"),
        "papila": ("zoo.datasets.papila:papila", "PAPILA: two graders, and both eyes of each patient"),
        "refuge": ("zoo.datasets.refuge:refuge", "REFUGE"),
        "reviewed": ("zoo.results.dataset:reviewed", "the accepted and corrected eyes of a results folder"),
        "riga_plus": ("zoo.datasets.riga_plus:riga_plus", "RIGA+: five sources with six graders"),
        "rim_one_dl": ("zoo.datasets.rim_one_dl:rim_one_dl", "RIM-ONE DL"),
    },
)

PACKS = Registry("weights pack", "fundus_zoo.weights", {})
