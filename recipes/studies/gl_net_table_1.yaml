# GL-Net's table 1: with and without the GAN, transfer learning (tl) and augmentation (da).
# A run takes about 10 minutes on two cores. For one fold alone, shorten `folds` in a copy.
common:
  model: { name: gl_net, size: 128 }
  data:
    root: data/Drishti-GS1_files
    agreement: 4
    test_masks: data/drishti-test-unanimous/masks
    test_agreement: 4
  trainer: { max_epochs: 60, check_val_every_n_epoch: null }  # The validation images choose no epoch.
  test: true
folds: [0, 1, 2, 3, 4]
runs:
  plain: { model: { gan: false, transfer_learning: false, augment: false } }
  da: { model: { gan: false, transfer_learning: false, augment: true } }
  tl: { model: { gan: false, transfer_learning: true, augment: false } }
  tl+da: { model: { gan: false, transfer_learning: true, augment: true } }
  gan: { model: { gan: true, transfer_learning: false, augment: false } }
  gan+da: { model: { gan: true, transfer_learning: false, augment: true } }
  gan+tl: { model: { gan: true, transfer_learning: true, augment: false } }
  gan+tl+da: { model: { gan: true, transfer_learning: true, augment: true } }
