extends: vgg_chase.yaml
model:
  init_args:
    network:
      init_args: {patch_sizes: [17, 19, 21, 23, 25, 27, 29]}
data:
  class_path: retina_lightning.data.DRIVE
  init_args: {patches_per_epoch: 23500}
