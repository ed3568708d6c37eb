# The patch paper's figure 2: the cup's overlap error against the size of the patch.
common:
  model: { name: patch_cnn, cup_only: true, span: 1.2 }
  data: { root: data/Drishti-GS1_files }
  trainer: { max_epochs: 100, check_val_every_n_epoch: null }  # The validation images choose no epoch.
folds: [0, 1, 2, 3, 4]
baseline: patch_61
runs:
  patch_11: { model: { patch_size: 11 } }
  patch_21: { model: { patch_size: 21 } }
  patch_31: { model: { patch_size: 31 } }
  patch_41: { model: { patch_size: 41 } }
  patch_51: { model: { patch_size: 51 } }
  patch_61: { model: { patch_size: 61 } }
