"""The `zoo` command. Each subcommand is a module that is imported only when it is called."""

import importlib.util
import io
import os
import sys

from zoo.core.errors import ZooError, suggest
from zoo.core.install import naming_the_full_install
from zoo.core.version import __version__

COMMANDS = {
    "predict": "measure photographs: masks, cup-to-disc ratios and a report",
    "review": "check and correct the outlines in a browser",
    "calibrate": "adapt the outlines to your graders, from five or more references",
    "agree": "compare the measures with a grader's: ICC, Bland-Altman and a methods text",
    "remove": "take photographs' rows out of a results folder",
    "fit": "train a model",
    "test": "score a run or a pack on test images",
    "compare": "rank runs in one leaderboard, with intervals and plots",
    "study": "train a recipe's models, settings, folds and seeds, then compare them",
    "benchmark": "leave one data set out, for several models and data sets",
    "dashboard": "show runs side by side in the terminal, or in a W&B workspace",
    "score": "score a folder of anyone's masks against references",
    "list": "show the models, data sets, recipes and installed weights",
    "pack": "turn a run into weights that pip installs",
    "export": "write a model as one ONNX file",
}


def main(arguments: list[str] | None = None) -> int:
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if arguments is None:
        _allow_relaunch()
        # We run whole photographs side by side. NumPy's own threads would only spin beside them.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A console may lack the letters of a file's name.
    try:
        if command in ("-h", "--help"):
            print(_help())
        elif command == "--version":
            print(f"fundus-zoo {__version__}")
        elif command not in COMMANDS:
            raise ZooError(f"There is no command '{command}'. {suggest(command, COMMANDS)}")
        else:
            with naming_the_full_install():
                return int(importlib.import_module(f"zoo.cli.{command}").main(rest) or 0)
    except (ZooError, OSError) as error:
        if os.environ.get("ZOO_DEBUG"):
            raise
        cause = f"{error.filename}: {error.strerror}." if isinstance(error, OSError) and error.filename else error
        print(f"Error: {cause}", file=sys.stderr)
        return 2
    except MemoryError:
        print("Error: there is not enough free memory. Close other programs, and run it again.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


def _allow_relaunch() -> None:
    """Lightning starts more ranks by the main module's name. In a zip, as zoo.exe is, that name leads nowhere."""
    program = sys.modules["__main__"]
    if program.__spec__ and program.__spec__.name == "__main__":
        program.__spec__ = importlib.util.find_spec("zoo.__main__")


def _help() -> str:
    commands = "\n".join(f"  {name:11}{summary}" for name, summary in COMMANDS.items())
    return (
        "usage: zoo COMMAND ...\n\nOutlines the optic disc and cup in fundus photographs. Research software, not a "
        f"medical device.\n\n{commands}\n\n`zoo COMMAND --help` gives a command's options."
    )
