extends: ../serr_stare.yaml
model:
  init_args:
    network:
      init_args: {residual: false, squeeze_excite: false}
