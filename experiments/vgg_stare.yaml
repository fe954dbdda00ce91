extends: vgg_drive.yaml
data:
  class_path: retina_lightning.data.STARE
  init_args: {patches_per_epoch: 15000}
