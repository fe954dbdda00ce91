extends: unet_chase.yaml
model:
  init_args:
    network:
      init_args: {decoder: UnetPlusPlus}
