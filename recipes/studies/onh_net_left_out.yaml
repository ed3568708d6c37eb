# The recipe onh_net without a teacher, once without each of four data sets. These runs set its pack's CDR range.
# Each is scored on the training part of the set that it left out, so that no test image sets the range or the flag.
# A run starts from onh_net 2.0 only if those weights never saw that set.
common:
  model: { name: onh_net, blocks: 0, style_maps: 3, symmetric: true, lr: 1.5e-3 }
  data:
    unlabelled: [data/ACRIMA, "data/IDRiD,task=localization"]
    validate: false
  trainer: { max_steps: 800 }
  test: true
runs:
  without-drishti-gs1:
    data:
      test_root: data/Drishti-GS1_files,part=train
      repeats: [2, 2, 3, 1, 3, 2, 1, 2]
      root:
        - refuge:data/refuge-crops,name=REFUGE Zeiss
        - data/REFUGE,name=REFUGE Canon
        - data/RIM-ONE_DL
        - data/PAPILA,test=papila_test
        - data/ORIGA
        - data/G1020,test=g1020_test
        - palm:data/palm-discs
        - data/IDRiD
  without-rim-one-dl:
    data:
      test_root: data/RIM-ONE_DL,part=train
      repeats: [12, 2, 2, 1, 3, 2, 1, 2]
      root:
        - data/Drishti-GS1_files
        - refuge:data/refuge-crops,name=REFUGE Zeiss
        - data/REFUGE,name=REFUGE Canon
        - data/PAPILA,test=papila_test
        - data/ORIGA
        - data/G1020,test=g1020_test
        - palm:data/palm-discs
        - data/IDRiD
  without-papila:
    finetune: weights/onh_net_2
    data:
      test_root: data/PAPILA,test=papila_test,part=train
      repeats: [12, 2, 2, 3, 3, 2, 1, 2]
      root:
        - data/Drishti-GS1_files
        - refuge:data/refuge-crops,name=REFUGE Zeiss
        - data/REFUGE,name=REFUGE Canon
        - data/RIM-ONE_DL
        - data/ORIGA
        - data/G1020,test=g1020_test
        - palm:data/palm-discs
        - data/IDRiD
  without-origa:
    finetune: weights/onh_net_2
    data:
      test_root: data/ORIGA,part=train
      repeats: [12, 2, 2, 3, 1, 2, 1, 2]
      root:
        - data/Drishti-GS1_files
        - refuge:data/refuge-crops,name=REFUGE Zeiss
        - data/REFUGE,name=REFUGE Canon
        - data/RIM-ONE_DL
        - data/PAPILA,test=papila_test
        - data/G1020,test=g1020_test
        - palm:data/palm-discs
        - data/IDRiD
