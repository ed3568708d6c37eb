"""From a command line, its configs and a study's file to typed settings. No flag is looked at anywhere else.

A model's name is checked before torch is loaded, so that a typo costs no wait.
"""

import argparse
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from zoo.core.errors import ZooError, suggest
from zoo.core.registry import MODELS
from zoo.runs.config import CHOICES, SECTIONS, Config, merged, read_config
from zoo.runs.folder import Run
from zoo.training.recipes import find_recipe
from zoo.training.settings import FitSettings

if TYPE_CHECKING:
    from zoo.training.study import StudySettings

_STUDY_KEYS = ("runs", "common", "folds", "seeds", "baseline", "leave_one_set_out")
_SET_BY_A_STUDY = ("--data.fold", "--seed_everything", "--resume", "--wandb.group")


def fit_settings(arguments: Sequence[str], configs: dict[str, Config] | None = None) -> FitSettings:
    """Each config over the ones before it, and the flags over all."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--model", "--model.name", dest="model")
    parser.add_argument("--config", "-c", action="append", default=[])
    parser.add_argument("--resume", type=Path)
    parser.add_argument("--finetune")
    known, flags = own_and_other_flags(parser, arguments)
    configs = dict(configs or {})
    if run := known.resume and Run.open(known.resume):
        configs[str(run.config)] = run.read_config()
    configs |= {str(path): read_config(path) for path in map(find_recipe, known.config)}
    given = merged(*configs.values())
    model, finetune = known.model or given.get("model", {}).get("name"), known.finetune or given.get("finetune")
    if model:
        MODELS.find(str(model))
    elif finetune:
        from zoo.models.factory import read_trained

        model = read_trained(finetune).description.model
    else:
        raise ZooError(f"Name a model with --model, or a recipe with --config. Models: {', '.join(MODELS.names())}.")
    flags, chosen = _take_choices(flags)
    choices = {key: value for key, value in merged(given, *chosen).items() if key in CHOICES}
    plain = {origin: {k: v for k, v in config.items() if k not in CHOICES} for origin, config in configs.items()}
    config = parse_flags(flags, plain, model) | choices
    return replace(FitSettings.from_config(config), model=model, finetune=finetune, resume=known.resume)


def _take_choices(flags: Sequence[str]) -> tuple[list[str], list[Config]]:
    """The other flags, and a config for each such as `--optimizer SGD` or `--optimizer.momentum 0.9`."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for name in {flag[2:].partition("=")[0] for flag in flags if re.match(rf"--({'|'.join(CHOICES)})\b", flag)}:
        parser.add_argument(f"--{name}", dest=name)
    known, rest = own_and_other_flags(parser, flags)
    chosen: list[Config] = []
    for name, text in sorted(vars(known).items()):  # A class before its arguments.
        kind, *inner = name.split(".")
        try:
            value = yaml.safe_load(text)
        except yaml.YAMLError as error:
            raise ZooError(f"--{name} cannot be '{text}'.") from error
        chosen.append({kind: {inner[-1]: value} if inner else value})
    return rest, chosen


def parse_flags(flags: Sequence[str], configs: dict[str, Config], model: str | None = None) -> Config:
    """The settings that were given, with their types. `--data.root A B` and the flag given twice mean two sources."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for name in ("data.root", "data.test_root", "data.unlabelled"):
        parser.add_argument(f"--{name}", action="extend", nargs="+")
    known, rest = own_and_other_flags(parser, flags)
    for name, roots in vars(known).items():
        if roots:
            is_list = len(roots) == 1 and roots[0].startswith("[") and not Path(roots[0]).exists()
            rest.insert(0, f"--{name}={roots[0] if is_list else json.dumps(roots, ensure_ascii=False)}")
    from zoo.training.schema import Schema

    return Schema(model).parse(configs, rest)


def study_settings(plan: Config, origin: str, flags: Sequence[str], out: Path, jobs: int) -> StudySettings:
    """A study's file, with flags that go to each of its runs."""
    if unknown := [key for key in plan if key not in _STUDY_KEYS]:
        raise ZooError(f"{origin} has '{unknown[0]}', which no study has. {suggest(str(unknown[0]), _STUDY_KEYS)}")
    if own := [flag for flag in flags if flag.partition("=")[0] in _SET_BY_A_STUDY]:
        raise ZooError(f"{own[0]} is set by the study. Change its folds, seeds and runs in a study's file.")
    listed = plan.get("runs")
    if not isinstance(listed, dict) or not listed or not all(re.fullmatch(r"\w[\w.+-]*", str(name)) for name in listed):
        raise ZooError(f"{origin} needs 'runs': settings, each under a name of letters, digits and . + - _")
    names = list(map(str, listed))
    if (baseline := str(plan.get("baseline", names[0]))) not in names:
        raise ZooError(f"The baseline of {origin} is not among its runs. {suggest(baseline, names)}")
    folds, seeds = (_numbers(plan, key, origin) for key in ("folds", "seeds"))
    configs = [merged(_checked(plan.get("common"), origin), _checked(own, origin)) for own in listed.values()]
    from zoo.training.benchmark import leave_one_set_out
    from zoo.training.study import StudyRun, StudySettings

    runs: dict[str, StudyRun] = {}
    for name, config in zip(names, configs, strict=True):
        tested, after = bool(config.pop("test", False)), str(config.get("finetune"))
        if after in runs:
            config = merged({"model": runs[after].fit.model}, config)
        runs[name] = StudyRun(fit_settings(flags, {origin: config}), after if after in runs else None, tested)
    settings = StudySettings(runs, out, folds, seeds, baseline, jobs)
    return leave_one_set_out(settings) if plan.get("leave_one_set_out") else settings


def _checked(config: Any, origin: str) -> Config:
    sections = [config.get(name) for name in SECTIONS[1:]] if isinstance(config, dict) else [config]
    for wrong in (section for section in sections if not isinstance(section or {}, dict)):
        raise ZooError(f"{origin} has '{wrong}' where settings belong, as in 'data: {{root: DIR}}'.")
    return dict(config or {})


def _numbers(plan: Config, key: str, origin: str) -> list[int]:
    numbers = plan.get(key, [0])
    if not isinstance(numbers, list) or not numbers or not all(type(number) is int for number in numbers):
        raise ZooError(f"'{key}' in {origin} must list whole numbers, as in [0, 1, 2].")
    return list(dict.fromkeys(numbers))


def own_and_other_flags(
    parser: argparse.ArgumentParser, arguments: Sequence[str]
) -> tuple[argparse.Namespace, list[str]]:
    # argparse takes an unknown `--flag=two words` for a positional argument.
    words = (word.split("=", 1) if word.startswith("--") and " " in word else [word] for word in arguments)
    try:
        return parser.parse_known_args([part for word in words for part in word])
    except argparse.ArgumentError as error:
        raise ZooError(str(error)) from error
