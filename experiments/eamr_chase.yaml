# EAMR-Net with its paper's recipe. The paper does not give the patches in an epoch.
model:
  class_path: retina_lightning.tasks.Segmentation
  init_args:
    network:
      class_path: retina_lightning.networks.EAMRNet
    preparation:
      steps:
        - class_path: retina_lightning.imaging.Grey
        - class_path: retina_lightning.imaging.Normalise
        - class_path: retina_lightning.imaging.CLAHE
        - class_path: retina_lightning.imaging.Gamma
          init_args: {exponent: 0.8}
    inference: {window: 48, overlap: 0.25, mixed_precision: true}
    learning_rate: 0.001
    averaging: 0.995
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
      - class_path: albumentations.RandomBrightnessContrast
        init_args: {brightness_limit: 0.1, contrast_limit: 0.2, p: 0.5}
trainer:
  max_epochs: 100
  check_val_every_n_epoch: 10
