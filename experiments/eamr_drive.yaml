extends: eamr_chase.yaml
data:
  class_path: retina_lightning.data.DRIVE
