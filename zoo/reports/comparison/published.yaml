# Figures that others report. "on" says which leaderboard they stand beside, and "agreement" at which level.
- name: GL-Net
  "on": &drishti_test { split: test, data: Drishti-GS1, images: 51 }
  source: Jiang, Tan and Peng, IEEE Access 2019; against the experts' "average"
  agreement: 3
  scores: { disc_f1: 0.971, cup_f1: 0.905, disc_ble: 6.23, cup_ble: 11.97 }
- name: nnU-Net v2
  "on": *drishti_test
  source: saved output in the FunduSegmenter repository; agreement 3 of 4
  agreement: 3
  scores: { disc_f1: 0.969, cup_f1: 0.904 }
- name: deepdraw M2U-Net
  "on": *drishti_test
  source: deepdraw's documentation; agreement 4 of 4; may pool pixels
  agreement: 4
  scores: { disc_f1: 0.975, cup_f1: 0.918 }
- name: deepdraw U-Net
  "on": *drishti_test
  source: deepdraw's documentation; agreement 4 of 4; may pool pixels
  agreement: 4
  scores: { disc_f1: 0.976, cup_f1: 0.913 }
- name: pOSAL
  "on": *drishti_test
  source: the predictions of Wang et al., IEEE TMI 2019, through `zoo score`; agreement 4 of 4
  agreement: 4
  scores: { disc_f1: 0.965, cup_f1: 0.858, disc_ble: 6.3, cup_ble: 15.2, vertical_cdr_error: 0.082 }
- name: pOSAL
  "on": *drishti_test
  source: the predictions of Wang et al., IEEE TMI 2019, through `zoo score`; agreement 3 of 4
  agreement: 3
  scores: { disc_f1: 0.966, cup_f1: 0.838, cup_assd: 19.0, cup_hd95: 35.5 }
