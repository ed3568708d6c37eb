# onh_net fine-tuned on your own photographs, each of which is scored by a run that has not seen it.
folds: [0, 1, 2, 3, 4]
runs:
  tuned:
    finetune: onh_net
    model: { name: onh_net, lr: 3.0e-4 }
    data: { root: clinic }
    trainer: { max_epochs: 20, check_val_every_n_epoch: null }  # The validation images choose no epoch.
