# EAMR-Net with its paper's recipe. The paper gives neither the patches in an epoch, nor the
# channel and settings of its enhancement. Those and the last step were chosen on validation data.
model:
  class_path: retina_lightning.tasks.Segmentation
  init_args:
    network:
      class_path: retina_lightning.networks.EAMRNet
    preparation:
      steps:
        - class_path: retina_lightning.imaging.GreenChannel
        - class_path: retina_lightning.imaging.Normalise
        - class_path: retina_lightning.imaging.CLAHE
          init_args: {clip_limit: 4, tiles: 16}
        - class_path: retina_lightning.imaging.Gamma
          init_args: {exponent: 0.8}
        - class_path: retina_lightning.imaging.Standardise
    inference: {window: 48, overlap: 0.25, mixed_precision: true}
    learning_rate: 0.001
    averaging: 0.999
data:
  class_path: retina_lightning.data.CHASEDB1
  init_args:
    patch_size: 48
    batch_size: 8
    patches_per_epoch: 2000
    warp: {degrees: 60, flip: true, share: 0.5}
    augmentations:
      - class_path: albumentations.ElasticTransform
        init_args: {alpha: 120, sigma: 6, p: 0.15}
      - class_path: albumentations.GridDistortion
        init_args: {p: 0.15}
      - class_path: retina_lightning.data.BrightnessContrast
trainer:
  max_epochs: 100
  check_val_every_n_epoch: 10
