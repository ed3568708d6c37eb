# The disc locator that ships in the package. Its model card lists the data.
model:
  name: locator
  attributes: true
data:
  root:
    - data/Drishti-GS1_files
    - palm:data/palm-discs
    - refuge:data/refuge-crops,name=REFUGE Zeiss
    - data/REFUGE,name=REFUGE Canon
    - data/RIM-ONE_DL
    - idrid:data/idrid-discs
    - demo
    - clutter
    - no_disc:data/no-disc
  repeats: [3, 1, 1, 1, 1, 2, 1, 1, 1]
  metadata: data/sides.csv
trainer:
  max_epochs: 70
  check_val_every_n_epoch: null  # Only the last epoch: it is the surest, which F1 does not show.
