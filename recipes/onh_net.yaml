# The onh_net pack's network, on the training parts of nine data sets. Its model card has the steps to the pack.
model:
  name: onh_net
  blocks: 0
  style_maps: 3
  symmetric: true
data:
  root:
    - data/Drishti-GS1_files
    - refuge:data/refuge-crops,name=REFUGE Zeiss
    - data/REFUGE,name=REFUGE Canon
    - data/RIM-ONE_DL
    - data/PAPILA,test=papila_test
    - data/ORIGA
    - data/G1020,test=g1020_test
    - palm:data/palm-discs
    - data/IDRiD
  repeats: [12, 2, 2, 3, 1, 3, 2, 1, 2]
  unlabelled: [data/ACRIMA, "data/IDRiD,task=localization"]
  validate: false
trainer:
  max_steps: 1000
weight_averaging: 0.99
