"""`zoo study`: many runs, then their comparison. Each is a `zoo fit` in its own process, so DDP works as ever."""

import itertools
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

import yaml

from zoo.core.errors import ZooError
from zoo.core.machine import cores
from zoo.files.writing import locked, write_text
from zoo.models.factory import read_trained
from zoo.reports.comparison.folder import Comparison, compare
from zoo.runs.config import flattened
from zoo.runs.folder import Run
from zoo.training.completion import changed_since, completed
from zoo.training.settings import FitSettings

# These may differ when a study goes on, perhaps on another machine.
_FOR_THE_TEST = ("wandb.", "data.test_")
_FREE = (*_FOR_THE_TEST, "compile", "data.num_workers", "trainer.accelerator", "trainer.default_root_dir")


@dataclass
class StudyRun:
    """One setting of a study.

    Attributes:
        fit: Its settings. The study sets the fold, the seed, the folder and the W&B group.
        after: The name of an earlier run of the study, to fine-tune on the same fold and seed.
        test: Whether to run `zoo test` once it has finished.
        group: Its name in the comparison, if that is not its own.
    """

    fit: FitSettings
    after: str | None = None
    test: bool = False
    group: str | None = None


@dataclass
class StudySettings:
    """Many trainings, and their comparison.

    Attributes:
        runs: By name. Each is trained on every fold with every seed.
        baseline: The run that differences are taken from. By default, the first.
        jobs: How many runs to train at once.
    """

    runs: dict[str, StudyRun]
    out: str | Path
    folds: list[int] = field(default_factory=lambda: [0])
    seeds: list[int] = field(default_factory=lambda: [0])
    baseline: str | None = None
    jobs: int = 1


@dataclass
class StudyResult:
    done: list[Run]
    failed: list[Run]
    comparison: Comparison | None


@dataclass
class Job:
    name: str
    run: Run
    settings: FitSettings
    test: bool
    earlier: Run | None  # the study's own run that this one fine-tunes

    def beside(self, suffix: str) -> Path:
        return self.run.folder.with_name(self.run.folder.name + suffix)


def study(settings: StudySettings) -> StudyResult:
    """Train what is missing, and compare all of it. One failure does not stop the others."""
    if settings.jobs < 1:
        raise ZooError("--jobs must be 1 or more.")
    jobs, out = plan_jobs(settings), Path(settings.out)
    with locked(out):
        for job in jobs:
            _require_same_settings(job)
        done = _Runner(jobs, settings.jobs).run()
    comparison = None
    if scored := [job for job in done if job.run.read().evaluations]:
        baseline = next((str(job.run.folder) for job in scored if job.name == settings.baseline), None)
        folders, tests = [job.run.folder for job in scored], any(job.test for job in jobs)
        comparison = compare(folders, out / "comparison", None, baseline, published=tests)
    return StudyResult([job.run for job in done], [job.run for job in jobs if job not in done], comparison)


def plan_jobs(settings: StudySettings) -> list[Job]:
    """Fold by fold, so that a study that is stopped early still has every setting."""
    jobs = []
    for seed, fold, (name, run) in itertools.product(settings.seeds, settings.folds, settings.runs.items()):
        out, part = Path(settings.out), f"fold{fold}-seed{seed}"
        earlier = Run(out / run.after / part) if run.after else None
        data, wandb = replace(run.fit.data, fold=fold), replace(run.fit.wandb, group=run.group or name)
        finetune = earlier.folder if earlier else run.fit.finetune
        own = replace(run.fit, data=data, wandb=wandb, seed_everything=seed, finetune=finetune)
        jobs.append(Job(name, Run(out / name / part), own, run.test, earlier))
    return jobs


def _require_same_settings(job: Job) -> None:
    if not job.run.exists():
        return
    start = read_trained(job.settings.finetune) if job.settings.finetune else None
    free = (*_FREE, "finetune") if job.earlier else _FREE
    if changed := changed_since(job.run, completed(job.settings, start), free):
        raise ZooError(
            f"{job.run.folder} was started with other settings or flags: {changed[0]} differs in {job.run.config}. "
            "Restore it, give the new setting a new name, or choose another --out."
        )


class _Runner:
    def __init__(self, jobs: list[Job], at_once: int) -> None:
        self.jobs, self.at_once = jobs, at_once
        self._stopped = threading.Event()

    def run(self) -> list[Job]:
        results: dict[Path, Future[bool]] = {}
        with ThreadPoolExecutor(self.at_once) as pool:
            try:
                # Side by side, fine-tunes go last, so that none holds a place while it waits.
                for job in sorted(self.jobs, key=lambda job: self.at_once > 1 and bool(job.earlier)):
                    results[job.run.folder] = pool.submit(
                        self._do, job, results[job.earlier.folder] if job.earlier else None
                    )
                return [job for job in self.jobs if results[job.run.folder].result()]
            except BaseException:
                self._stopped.set()  # After a Ctrl-C the commands have had it too, and are closing their runs.
                print("The same command goes on from here.")
                raise

    def _do(self, job: Job, earlier: Future[bool] | None) -> bool:
        if earlier and not earlier.result():
            print(f"Error: {job.settings.finetune} has failed, so nothing is fine-tuned from it.", file=sys.stderr)
            return False
        return (job.run.is_finished() or self._fit(job)) and self._test(job)

    def _fit(self, job: Job) -> bool:
        config = job.beside(".yaml")
        write_text(config, yaml.safe_dump(job.settings.as_config(), sort_keys=False, allow_unicode=True))
        if job.run.exists():
            return self._call(job, "fit", "--resume", job.run.folder, *_as_flags(job.settings, _FREE))
        return self._call(job, "fit", "--config", config, "--out", job.run.folder)

    def _test(self, job: Job) -> bool:
        is_due = job.test and "test" not in job.run.read().evaluations
        return not is_due or self._call(job, "test", job.run.folder, *_as_flags(job.settings, _FOR_THE_TEST))

    def _call(self, job: Job, *arguments: object) -> bool:
        """Commands that run side by side share the cores, and each writes to its own log."""
        if self._stopped.is_set():
            raise KeyboardInterrupt
        print(f"[{self.jobs.index(job) + 1}/{len(self.jobs)}] {arguments[0]} {job.run.folder}\n", end="", flush=True)
        try:
            if self.at_once == 1:
                return _zoo(*arguments)
            if not (worked := _zoo(*arguments, log=job.beside(".log"), threads=max(1, cores() // self.at_once))):
                print(f"Error: {job.run.folder} failed. {job.beside('.log')} says why.", file=sys.stderr)
            return worked
        except KeyboardInterrupt:
            self._stopped.set()
            raise


def _as_flags(settings: FitSettings, prefixes: tuple[str, ...]) -> list[str]:
    given = {k: v for k, v in flattened(settings.as_config()).items() if k.startswith(prefixes) and v is not None}
    return [f"--{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in given.items()]


def _zoo(*arguments: object, log: Path | None = None, threads: int | None = None) -> bool:
    environment = {"OMP_NUM_THREADS": str(threads), **os.environ} if threads else None
    with log.open("ab") if log else nullcontext() as file:
        command = [sys.executable, "-m", "zoo", *map(str, arguments)]
        status = subprocess.run(command, stdout=file, stderr=file, env=environment).returncode
    if status in (130, -signal.SIGINT):
        raise KeyboardInterrupt
    return status == 0
