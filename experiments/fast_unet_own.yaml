# Give your folder or table with --data.root.
extends: fast_unet_chase.yaml
data:
  class_path: retina_lightning.data.VesselFolder
