# GL-Net's table 2: each model on the 51 test images, at the official level.
# Those under 20 MB, and gl_net, are the packs in weights/.
common:
  data:
    root: data/Drishti-GS1_files
  trainer: { check_val_every_n_epoch: null }  # The validation images choose no epoch.
  test: true
baseline: unet_baseline
runs:
  unet_baseline:
    model: { name: unet_baseline, size: 256 }
    trainer: { max_epochs: 200 }
  gl_net:
    model: { name: gl_net, size: 128 }
    trainer: { max_epochs: 300 }
  m_net:
    model: m_net
    trainer: { max_epochs: 200 }
  stack_u_net:
    model: stack_u_net
    trainer: { max_epochs: 200 }
  dinov2_unet:
    model: { name: unet_baseline, encoder: vit_small_patch14_dinov2.lvd142m }
    trainer: { max_epochs: 200 }
  patch_cnn:
    model: { name: patch_cnn, patch_size: 61, augment: standard }
    trainer: { max_epochs: 250 }
