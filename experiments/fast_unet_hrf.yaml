extends: fast_unet_own.yaml
model:
  init_args:
    preparation: {diameter: 1600}
data:
  class_path: retina_lightning.data.HRF
trainer: {max_steps: 10000, check_val_every_n_epoch: 10}
