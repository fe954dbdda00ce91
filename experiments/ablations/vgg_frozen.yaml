extends: vgg_single.yaml
model:
  init_args:
    network:
      init_args: {transfer: frozen}
