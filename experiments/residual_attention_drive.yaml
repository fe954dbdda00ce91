extends: residual_attention_stare.yaml
data:
  class_path: retina_lightning.data.DRIVE
  init_args: {patches_per_epoch: 27380}
