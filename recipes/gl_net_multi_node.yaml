# GL-Net on 512 px crops over several GPUs or nodes. torchrun or srun says how many there are.
model:
  name: gl_net
  size: 512
data:
  root:
    - data/Drishti-GS1_files
    - refuge:data/refuge-crops
trainer:
  accelerator: gpu
  max_epochs: 400
  check_val_every_n_epoch: 5
