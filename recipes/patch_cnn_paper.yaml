# The patch paper's best setting: the cup alone, from 61 px patches, on 40 of Drishti-GS's training images.
model:
  name: patch_cnn
  patch_size: 61
  cup_only: true
  span: 1.2
data:
  root: data/Drishti-GS1_files
trainer:
  max_epochs: 250
  check_val_every_n_epoch: null  # The validation images choose no epoch.
