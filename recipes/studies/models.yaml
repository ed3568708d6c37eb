# Every model at its default budget, in five-fold cross-validation on Drishti-GS.
common:
  data: { root: data/Drishti-GS1_files }
folds: [0, 1, 2, 3, 4]
runs:
  unet_baseline: { model: unet_baseline }
  onh_net: { model: onh_net }
  gl_net: { model: gl_net }
  patch_cnn: { model: patch_cnn }
  m_net: { model: m_net }
  stack_u_net: { model: stack_u_net }
