extends: ../vgg_chase.yaml
model:
  init_args:
    network:
      init_args: {patch_sizes: [29, 31, 33]}
trainer: {max_epochs: 90, check_val_every_n_epoch: 9}
