# Fine-tunes the shipped model, or with --init_from any other, on the folder given with --data.root.
extends: fast_unet_own.yaml
init_from: shipped
model:
  init_args: {learning_rate: 0.002}
trainer: {max_steps: 1000, check_val_every_n_epoch: 1}
