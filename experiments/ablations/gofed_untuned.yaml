extends: ../gofed_deepdrid.yaml
model:
  init_args: {tune_on: null}
