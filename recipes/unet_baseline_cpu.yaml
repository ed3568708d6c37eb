# The U-Net baseline, in under 6 minutes on two cores.
model:
  name: unet_baseline
data:
  root: data/Drishti-GS1_files
