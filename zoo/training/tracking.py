"""All that goes to Weights & Biases passes through here, so this is where patients' data is held back."""

import os
import secrets
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from zoo.core.errors import quoted
from zoo.files.hashing import key_of
from zoo.runs.folder import Run
from zoo.runs.logged import private_settings, run_summary, score_summary
from zoo.scoring.scores import KEYS
from zoo.training.evaluation import Results
from zoo.training.settings import WandbOptions

_CLASS_NAMES = {1: "rim", 2: "cup"}


def new_run_id() -> str:
    """In a sweep, the agent has already named the run."""
    return (os.environ.get("WANDB_SWEEP_ID") and os.environ.get("WANDB_RUN_ID")) or secrets.token_hex(4)


class Tracker:
    """One W&B run. Until it is started, as on every rank but the first, and once W&B fails, it does nothing."""

    def __init__(self, options: WandbOptions) -> None:
        self.options = options
        self._run: Any = None
        self._where: str | None = None

    def start(self, run: Run, config: Mapping[str, Any] | None = None) -> None:
        """Open the W&B run of a run folder, or go on with it."""
        if "disabled" in (self.options.mode, os.environ.get("WANDB_MODE")):
            return
        with self._surviving():
            self._open(run, config)

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """The run folder holds every result, so no fault of W&B's is worth a training."""
        try:
            yield
        except (Exception, SystemExit) as error:  # It exits when its own process has crashed.
            if os.environ.get("ZOO_DEBUG"):
                raise
            if self._run:
                part = Path(self._run.dir).parent
                self._where = f"not all sent; upload what was logged with: {_sync_command(part.parent, part)}"
            self._run = None
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            print(f"W&B failed ({cause}), and gets nothing more. The run folder keeps every result.", file=sys.stderr)
            with suppress(Exception, SystemExit):
                import wandb

                wandb.teardown(exit_code=1)

    def _open(self, run: Run, config: Mapping[str, Any] | None) -> None:
        folder, record = run.folder, run.read()
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        os.environ.setdefault("WANDB_SILENT", "true")
        os.environ.setdefault("WANDB_FINISH_TIMEOUT", "120")  # It would wait for ever for a server that has gone.
        # Tables would otherwise be staged outside the run folder, and outlive it.
        os.environ["WANDB_DATA_DIR"] = str(folder.absolute() / "wandb" / "staging")
        import wandb

        def init(mode: str) -> Any:
            return wandb.init(
                mode=mode,
                id=record.id,
                resume="allow",  # Offline too, or `wandb sync` would replace the earlier parts with this one.
                dir=folder,
                project=self.options.project,
                entity=self.options.entity,
                name=self.options.name or record.title or f"{record.model}-{record.id}",
                group=self.options.group or f"{record.method or record.model} #{key_of(run.setting())[:6]}",
                tags=[record.model, *(["demo"] if record.demo else []), *self.options.tags],
                settings=private_settings(),
            )

        offline = self.options.mode == "offline" or os.environ.get("WANDB_MODE") in ("offline", "dryrun")
        # Parts must arrive in order, or an older summary would replace a newer one.
        offline |= any(not any(part.glob("*.synced")) for part in folder.glob("wandb/offline-run-*"))
        try:
            self._run = init("online" if not offline and wandb.login(prompt=False, verify=False) else "offline")
        except wandb.Error as error:
            print(f"W&B could not be reached ({type(error).__name__}), so this run is logged offline.", file=sys.stderr)
            wandb.teardown()
            self._run = init("offline")
        self._run.config.update(config or {}, allow_val_change=True)
        # On syncing, each offline part's summary replaces the one before it. So each holds all that is known.
        self._run.summary.update(run_summary(run))
        self._run.define_metric("*", step_metric="epoch")

    def log(self, row: Mapping[str, float]) -> None:
        if self._run:
            with self._surviving():
                self._run.log(dict(row))

    def log_scores(self, label: str, results: Results) -> None:
        """The chosen checkpoint's scores. Rows of private data are known by their number in the run's own table."""
        if self._run:
            with self._surviving():
                self._log_scores(label, results)

    def _log_scores(self, label: str, results: Results) -> None:
        import wandb

        self._run.summary.update(score_summary(label, results.evaluation))  # First, as a table needs a working server.
        for scored in results.evaluation.sets:
            own = [row for row in results.rows if row.data == scored.name]
            is_shown = scored.public or self.options.log_private_data
            names = {row.index: row.image if is_shown else f"#{row.index}" for row in own}
            table = [[names[row.index], scored.shared_name, row.failed, *(row[key] for key in KEYS)] for row in own]
            pictures = [
                wandb.Image(
                    overlay.crop,
                    caption=names[index],
                    masks={"prediction": _as_classes(overlay.predicted), "reference": _as_classes(overlay.reference)},
                )
                for index, overlay in sorted(results.overlays.items())
                if is_shown and index in names
            ]
            is_the_validation = label == "val" and len(results.evaluation.sets) == 1
            group = "val" if is_the_validation else f"{results.evaluation.split}/{results.evaluation.board(scored)}"
            logged: dict[str, Any] = {f"{group}/per_image": wandb.Table(["image", "data", "failed", *KEYS], table)}
            self._run.log(logged | ({f"{group}/overlays": pictures} if pictures else {}))

    def finish(self, *, failed: bool = False) -> str | None:
        """Close the run, and say where it is."""
        if run := self._run:
            import wandb

            with self._surviving():
                folder = Path(run.dir).parents[1]
                self._where = f"offline; upload it with: {_sync_command(folder)}" if run.offline else str(run.url)
                run.finish(exit_code=int(failed))
                self._run = None
                wandb.teardown()
        return self._where


def _sync_command(folder: Path, failed: Path | None = None) -> str:
    """Uploads a run's offline parts, and one whose upload has failed. Those that it has sent before are skipped."""
    parts = sorted({*folder.glob("offline-run-*"), *filter(None, [failed])})
    # As a module: the `wandb` program would send its own path, which usually holds the user's name.
    command = f"{quoted(sys.executable)} -m wandb sync{' --no-skip-online' if failed else ''}"
    return " ".join([command, *map(quoted, parts)])


def _as_classes(grey: np.ndarray) -> dict[str, Any]:
    return {"mask_data": (grey < 192).astype(np.uint8) + (grey < 64), "class_labels": _CLASS_NAMES}
