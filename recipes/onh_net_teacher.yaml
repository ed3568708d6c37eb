# The teacher of the onh_net pack. The pack's model card has the remaining steps.
model:
  name: onh_net
  style_maps: 3
  lr: 1.0e-3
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
  validate: false
trainer:
  max_steps: 1300
