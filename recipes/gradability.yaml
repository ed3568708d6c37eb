# The gradability network that every prediction uses. Its card has the steps to the pack.
model:
  name: gradability
data:
  root:
    - data/Drishti-GS1_files
    - refuge:data/refuge-crops,name=REFUGE Zeiss
    - data/REFUGE,name=REFUGE Canon
    - data/RIM-ONE_DL
    - data/PAPILA,test=papila_test
    - data/ORIGA
    - data/G1020,test=g1020_test
    - data/IDRiD
  repeats: [4, 1, 1, 1, 1, 1, 1, 2]
  validate: false
trainer:
  max_epochs: 16
