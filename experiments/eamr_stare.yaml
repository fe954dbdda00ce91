extends: eamr_chase.yaml
data:
  class_path: retina_lightning.data.STARE
  init_args: {split: 15-5}
