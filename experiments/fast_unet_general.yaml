# The shipped model: CHASE_DB1 and HRF together, with strong imitation of other cameras.
extends: fast_unet_own.yaml
model:
  init_args:
    preparation: {diameter: 960}
    learning_rate: 0.006
    threshold_slack: 0.005
data:
  class_path: retina_lightning.data.Combined
  init_args:
    datasets: [CHASEDB1, HRF]
    batch_size: 4
    patches_per_epoch: 2000
    warp: {degrees: 180, zoom: [0.72, 1.35], flip: true}
    augmentations:
      - class_path: retina_lightning.data.Lesions
      - class_path: retina_lightning.data.OtherCamera
trainer:
  max_steps: 16000
  check_val_every_n_epoch: 8
