"""usage: zoo fit --model NAME [--data.root DIR ...] [--out RUN] [options]

Train a model. With no data named, it trains on generated demo eyes.

  --model NAME            a model in `zoo list`
  --config FILE|RECIPE    settings from a YAML file or a recipe in `zoo list`; flags override them
  --data.root DIR ...     public data sets as they download, or folders with images/ and masks/
  --out RUN               the new run folder; by default, a dated one in runs/
  --resume RUN            go on with a stopped run from its last checkpoint
  --finetune RUN|PACK     start a new run from trained weights
  --teacher RUN|PACK      distil trained weights into the model
  --print_config          print all settings as YAML, and stop

`zoo fit --model NAME --help` lists every --model.*, --data.*, --trainer.* and --wandb.* option.
"""

import yaml

from zoo.cli.flags import fit_settings
from zoo.core.errors import quoted
from zoo.files.folders import is_hidden
from zoo.reports.tables import score_table
from zoo.training.settings import FitSettings


def main(arguments: list[str]) -> None:
    if arguments in (["-h"], ["--help"]):
        print(__doc__)
        return
    settings = fit_settings([argument for argument in arguments if argument != "--print_config"])
    if "--print_config" in arguments:
        _print_config(settings)
        return
    from zoo.training.fit import fit

    if not (result := fit(settings)):
        return
    print()
    run, name = result.run, quoted(result.run.folder)
    if scores := result.record.evaluations.get("val"):
        print(
            score_table(f"Validation on {', '.join(scores.data)}, epoch {result.record.best_epoch}", scores), end="\n\n"
        )
        if scores.failures and scores.crops == "locator":
            print("Failed images score 0. If the locator missed them, --data.crops reference scores the model alone.\n")
    files = sorted(path.name for path in run.folder.iterdir() if path.is_file() and not is_hidden(path))
    print(f"Run      {run.folder} ({', '.join(files)})\nWeights  {run.best}")
    if result.wandb:
        print(f"W&B      {result.wandb}")
    print(f"Next     zoo predict PHOTOGRAPHS --weights {name} --out results")
    if result.has_test_images:
        print(f"         zoo test {name}")


def _print_config(settings: FitSettings) -> None:
    from zoo.models.factory import read_trained
    from zoo.training.completion import completed

    config = completed(settings, read_trained(settings.finetune) if settings.finetune else None).as_config()
    if settings.trainer.get("max_epochs") is None:  # Left to the model, so that the config suits any data.
        config["trainer"]["max_epochs"] = None
    print(yaml.safe_dump(config | {"out": settings.out}, sort_keys=False, allow_unicode=True), end="")
