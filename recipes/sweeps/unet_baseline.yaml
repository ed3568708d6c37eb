# A W&B sweep over the U-Net's learning rate and architecture. It chooses on validation, and never sees the test set.
project: fundus-zoo
method: bayes
run_cap: 12
metric:
  name: val/cup_f1
  goal: maximize
# Nested as in any config of `zoo fit`, which gets each choice as one.
parameters:
  model:
    parameters:
      lr:
        distribution: log_uniform_values
        min: 0.0003
        max: 0.005
      architecture:
        values: [unet, fpn, deeplabv3plus]
program: zoo
# Without ${interpreter}, which is whatever `python` means on the agent's machine.
command: ["${program}", "fit", "--config", "unet_baseline_cpu", "--config", "${args_json_file}"]
