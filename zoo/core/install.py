"""Installation commands for error messages, and the error for a dependency that fundus-zoo-lite omits."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from zoo.core.errors import ZooError, quoted


def format_pip_command(*arguments: object) -> str:
    """A command line that runs pip in this environment. The `pip` on PATH may belong to another one."""
    return " ".join(map(quoted, (sys.executable, "-m", "pip", *arguments)))


@contextmanager
def naming_the_full_install() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        from importlib.metadata import packages_distributions

        if packages_distributions().get("zoo") != ["fundus-zoo-lite"]:
            raise
        raise ZooError(
            "This needs the full install, and you have the light install. To change over, run this in a clone of "
            f"the fundus-zoo repository:\n    {format_pip_command('uninstall', 'fundus-zoo-lite')}"
            f"\n    {format_pip_command('install', '.')}"
        ) from error
