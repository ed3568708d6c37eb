"""masks.yaml: what a folder of masks says about itself."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import yaml

from zoo.core.errors import ZooError
from zoo.files.text import read_yaml
from zoo.references.convention import Convention

DECLARATION = "masks.yaml"
_Count = Annotated[int, msgspec.Meta(ge=1, le=100)]
_Written = float | Annotated[list[float], msgspec.Meta(min_length=1, max_length=4)]


class _Values(msgspec.Struct, forbid_unknown_fields=True):
    background: _Written
    rim: _Written
    cup: _Written


class _File(msgspec.Struct, forbid_unknown_fields=True):
    structures: list[Literal["disc", "cup"]] = []
    values: _Values | None = None
    agreement: _Count | None = None
    graders: _Count | None = None
    check: bool = True


@dataclass(frozen=True)
class Declaration:
    """
    Attributes:
        structures: What the masks label. Empty leaves that to the files.
        convention: What each value stands for.
        agreement: How many graders agree on the masks or, for maps of votes, how many must.
        graders: Of how many.
        check: False takes masks of any shape, wherever they lie.
    """

    structures: tuple[str, ...] = ()
    convention: Convention | None = None
    agreement: int | None = None
    graders: int | None = None
    check: bool = True


def read_declaration(folder: Path) -> Declaration:
    path = folder / DECLARATION
    if not path.exists():
        return Declaration()
    try:
        file = msgspec.convert(read_yaml(path) or {}, _File)
        if (file.agreement or 0) > (file.graders or file.agreement or 0):
            raise ZooError("The agreement is more than the graders")
        return Declaration(tuple(file.structures), _convention(file.values), file.agreement, file.graders, file.check)
    except (ZooError, msgspec.ValidationError) as error:
        raise ZooError(
            f"{path} may hold only 'structures: [disc, cup]', 'values: {{background: 255, rim: 128, cup: 0}}', "
            f"'agreement: N', 'graders: N' and 'check: false'. {str(error).rstrip('.')}."
        ) from error


def declaration_text(structures: list[str], agreement: int | None, graders: int | None) -> str:
    return yaml.safe_dump({"agreement": agreement, "graders": graders, "structures": structures})


def _convention(values: _Values | None) -> Convention | None:
    if not values:
        return None
    written = [tuple(v) if isinstance(v, list) else (v,) for v in (values.background, values.rim, values.cup)]
    if len(set(written)) < 3 or len(set(map(len, written))) > 1:
        raise ZooError("The three values must differ, and be all numbers or all colours")
    is_grey = all(len(value) > 2 and len(set(value[:3])) == 1 for value in written)
    return Convention(*(value[2:] if is_grey else value for value in written))
