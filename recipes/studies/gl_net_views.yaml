# Whole frames, as GL-Net's text has it, against disc crops, as its figures have it. Needs a GPU.
common:
  model: gl_net
  data: { root: data/Drishti-GS1_files }
  trainer: { max_epochs: 100, check_val_every_n_epoch: null }  # The validation images choose no epoch.
folds: [0, 1, 2, 3, 4]
runs:
  frame_512: { model: { view: frame, size: 512 } }
  crop_256: { model: { size: 256 } }
  crop_128: { model: { size: 128 } }
