"""Fills in fundus-zoo-lite's metadata from the full distribution's, so that nothing is written twice."""

from pathlib import Path
from typing import Any

from hatchling.metadata.core import load_toml
from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement


class FromFullDistribution(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        # Not tomllib: pip on Python 3.10 must get through this hook to report requires-python.
        full = load_toml(str(Path(self.root, "../pyproject.toml")))["project"]
        requirements = {Requirement(line).name: line for line in full["dependencies"]}
        metadata["dependencies"] = [requirements[name] for name in self.config["needs"]]
        metadata |= {key: full[key] for key in ("license", "requires-python", "scripts")}
