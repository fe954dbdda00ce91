extends: ../gofed_deepdrid.yaml
model:
  init_args: {vae_share: 0}
trainer: {max_epochs: 60}
