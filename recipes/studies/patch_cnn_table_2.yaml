# The patch paper's table 2, on five folds since it does not name its ten images. Then with more augmentation.
common:
  model: { name: patch_cnn, patch_size: 61, cup_only: true, span: 1.2 }
  data: { root: data/Drishti-GS1_files }
  trainer: { max_epochs: 250, check_val_every_n_epoch: null }  # The validation images choose no epoch.
folds: [0, 1, 2, 3, 4]
runs:
  flips: { model: { augment: flips } }
  standard: { model: { augment: standard } }
