extends: vgg_single.yaml
model:
  init_args: {learning_rate: 0.01, schedule: constant, warmup: 0}
