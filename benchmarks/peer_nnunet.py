"""nnU-Net's side of peer.py, run in its own environment. Usage: peer_nnunet.py WORK SECONDS

Its plans, network, loss and augmentation are its own. Only the schedule differs: the learning rate falls over the
time given, and not over 250,000 steps.
"""

import json
import os
import sys
import time
from importlib.metadata import version
from pathlib import Path

NAME = "Dataset001_Discs"


def train_and_predict(work: Path, seconds: float) -> dict[str, object]:
    started = time.perf_counter()
    os.environ |= {f"nnUNet_{kind}": str(work / kind) for kind in ("raw", "preprocessed", "results")}
    import torch
    from nnunetv2.experiment_planning import plan_and_preprocess_api as api
    from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor
    from nnunetv2.run.run_training import get_trainer_from_args

    raw, cpu = work / "raw" / NAME, torch.device("cpu")
    description = {"channel_names": dict(enumerate("RGB")), "labels": {"background": 0, "rim": 1, "cup": 2}}
    description |= {"numTraining": len(list((raw / "labelsTr").iterdir())), "file_ending": ".png"}
    (raw / "dataset.json").write_text(json.dumps(description))
    api.extract_fingerprints([1], num_processes=1)
    api.plan_experiments([1])
    api.preprocess([1], configurations=["2d"], num_processes=[1])

    os.environ |= {"nnUNet_n_proc_DA": "0", "nnUNet_compile": "false"}  # Workers would only take the trainer's cores.
    trainer = get_trainer_from_args(NAME, "2d", "all", device=cpu)
    trainer.on_train_start()
    trainer.network.train()
    torch.set_num_threads(os.cpu_count())
    steps, first = 0, time.perf_counter()
    while (now := time.perf_counter()) < started + seconds:
        trainer.lr_scheduler.step(int((now - first) / (started + seconds - first) * trainer.num_epochs))
        trainer.train_step(next(trainer.dataloader_train))
        steps += 1
    trainer.save_checkpoint(str(Path(trainer.output_folder) / "checkpoint_final.pth"))
    spent = time.perf_counter() - started

    (work / "predicted").mkdir()
    predictor = nnUNetPredictor(device=cpu, perform_everything_on_device=False, allow_tqdm=False)
    predictor.initialize_from_trained_model_folder(trainer.output_folder_base, ["all"])
    predictor.predict_from_files_sequential(str(raw / "imagesTs"), str(work / "predicted"), save_probabilities=True)
    return {"version": version("nnunetv2"), "seconds": spent, "steps": steps, "batch_size": trainer.batch_size}


if __name__ == "__main__":
    print(json.dumps(train_and_predict(Path(sys.argv[1]), float(sys.argv[2]))))
