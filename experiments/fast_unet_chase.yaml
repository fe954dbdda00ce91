extends: fast_unet_own.yaml
model:
  init_args:
    preparation: {diameter: 920}
    inference: {flips: true}
    settling_batches: 60
data:
  class_path: retina_lightning.data.CHASEDB1
  init_args: {batch_size: 5, patches_per_epoch: 2500}
trainer: {check_val_every_n_epoch: 8}
