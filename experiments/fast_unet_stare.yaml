extends: fast_unet_own.yaml
data:
  class_path: retina_lightning.data.STARE
  init_args:
    augmentations:
      - class_path: retina_lightning.data.Lesions
        init_args: {size: 18, p: 0.2}
      - class_path: retina_lightning.data.OtherCamera
        init_args: {blur: 1.2, noise: 0.15, colour: 0.5, p: 0.5}
trainer: {max_steps: 5000}
