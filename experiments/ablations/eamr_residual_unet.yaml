extends: ../eamr_chase.yaml
model:
  init_args:
    network:
      init_args: {attention: false, multi_scale: false}
