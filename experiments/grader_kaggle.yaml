extends: grader_deepdrid.yaml
model:
  init_args:
    preparation: {diameter: 512}
trainer: {max_epochs: 15, check_val_every_n_epoch: 1}
data:
  class_path: retina_lightning.data.KaggleDR
  init_args: {batch_size: 32, balance: 0.5}
