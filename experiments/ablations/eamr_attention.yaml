extends: ../eamr_chase.yaml
model:
  init_args:
    network:
      init_args: {multi_scale: false}
