extends: ../vgg_chase.yaml
model:
  init_args:
    network:
      init_args: {depths: [7, 7, 7], patch_sizes: [31]}
trainer: {max_epochs: 30, check_val_every_n_epoch: 3}
