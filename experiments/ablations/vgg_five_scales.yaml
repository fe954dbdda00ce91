extends: ../vgg_chase.yaml
model:
  init_args:
    network:
      init_args: {patch_sizes: [27, 29, 31, 33, 35]}
trainer: {max_epochs: 150, check_val_every_n_epoch: 15}
