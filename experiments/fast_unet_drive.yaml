extends: fast_unet_own.yaml
data:
  class_path: retina_lightning.data.DRIVE
