extends: serr_stare.yaml
data:
  class_path: retina_lightning.data.CHASEDB1
