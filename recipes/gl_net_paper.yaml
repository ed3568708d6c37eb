# GL-Net as its paper trains it: whole frames at 512 px, on all training images. Needs a GPU.
model:
  name: gl_net
  size: 512
  view: frame
  decay_epochs: 400
data:
  root: data/Drishti-GS1_files
  validate: false
trainer:
  max_epochs: 450
