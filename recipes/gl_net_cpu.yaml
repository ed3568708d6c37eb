# GL-Net on disc crops, in under 20 minutes on two cores.
model:
  name: gl_net
  size: 128
data:
  root: data/Drishti-GS1_files
trainer:
  max_epochs: 30
