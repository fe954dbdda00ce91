# The memberships are those that gofed_deepdrid.yaml tunes, so this needs no vessel data.
extends: gofed_deepdrid.yaml
model:
  init_args:
    tune_on: null
    network:
      init_args:
        memberships:
          - [14.6, 188.0, 17.0]
          - [13.4, 50.8, 67.0]
          - [67.5, 31.0, 27.4]
          - [20.6, 55.6, 39.8]
data:
  class_path: retina_lightning.data.KaggleDR
trainer: {max_epochs: 40, check_val_every_n_epoch: 10}
