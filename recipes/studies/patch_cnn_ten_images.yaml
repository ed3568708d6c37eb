# The patch paper's setting on five folds, at a budget for a CPU. It gives each of the 50 images a score out of fold.
folds: [0, 1, 2, 3, 4]
runs:
  flips:
    model: { name: patch_cnn, patch_size: 61, cup_only: true, span: 1.2 }
    data: { root: data/Drishti-GS1_files }
    trainer: { max_epochs: 100, check_val_every_n_epoch: null }  # The validation images choose no epoch.
