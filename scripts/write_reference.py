"""Writes docs/api.md from the docstrings of what `import zoo` offers."""

import inspect
import re
from pathlib import Path
from typing import Any

import zoo
from zoo.prediction.predictor import Prediction, Predictor

PAGE = Path(__file__).parents[1] / "docs/api.md"
HEAD = """\
<!-- scripts/write_reference.py writes this page from the docstrings. -->

# Python API

Everything here is reached as `zoo.NAME`, but for what `zoo.load` returns. There are examples for
[measuring](prediction.md#from-python), [training](training.md#from-python) and [adding a model](plugins.md).
"""
MEASURING = {"load": zoo.load, "Predictor.predict": Predictor.predict, "Prediction": Prediction}


def arguments(thing: Any) -> str:
    """Their names and defaults. Their types would make the line too long to read."""
    if inspect.isclass(thing) and issubclass(thing, Exception | str):
        return ""
    parameters = inspect.signature(thing).parameters.values()
    plain = [own.replace(annotation=own.empty) for own in parameters if own.name != "self"]
    return str(inspect.Signature(plain)).replace("<factory>", "...")


def as_markdown(docstring: str) -> str:
    text = re.sub(r"\n {8,}", " ", docstring)
    text = re.sub(
        r"^(Args|Attributes):$", lambda found: f"{found[1].replace('Args', 'Arguments')}:\n", text, flags=re.M
    )
    return re.sub(r"^ {4}(\w+): ", r"- `\1`: ", text, flags=re.M)


def page() -> str:
    others = {name: getattr(zoo, name) for name in zoo.__all__ if name not in (*MEASURING, "__version__")}
    entries = [
        f"## {name}\n\n`{name}{arguments(thing)}`\n\n{as_markdown(inspect.cleandoc(thing.__doc__))}\n"
        for name, thing in (MEASURING | others).items()
    ]
    return "\n".join([HEAD, *entries])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
