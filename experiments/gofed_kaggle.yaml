# The memberships are those that gofed_deepdrid.yaml tunes, so this needs no vessel data.
extends: gofed_deepdrid.yaml
model:
  init_args:
    tune_on: null
    network:
      init_args:
        memberships:
          - [14.8, 136.2, 3.9]
          - [51.6, 193.2, 18.4]
          - [65.8, 35.2, 3.5]
          - [47.0, 39.4, 5.0]
data:
  class_path: retina_lightning.data.KaggleDR
trainer: {max_epochs: 40, check_val_every_n_epoch: 10}
