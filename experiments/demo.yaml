# For `retina-lightning demo`, which generates the images.
extends: fast_unet_own.yaml
model:
  init_args:
    preparation: {diameter: 512}
trainer: {max_steps: 800, max_time: "00:00:01:00", check_val_every_n_epoch: 1}
