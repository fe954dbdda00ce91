# The residual attention U-Net with its paper's recipe. An epoch has as many patches as the
# paper's 64 px windows at stride 16.
model:
  class_path: retina_lightning.tasks.Segmentation
  init_args:
    network:
      class_path: retina_lightning.networks.ResidualAttentionUNet
    preparation:
      steps:
        - class_path: retina_lightning.imaging.GreenChannel
        - class_path: retina_lightning.imaging.GaussianFilter
        - class_path: retina_lightning.imaging.Equalise
        - class_path: retina_lightning.imaging.Gamma
          init_args: {exponent: 1.3}
        - class_path: retina_lightning.imaging.Standardise
    inference: {window: 64, overlap: 0.25, mixed_precision: true}
    loss:
      class_path: retina_lightning.tasks.BCE
      init_args: {balanced: true}
    learning_rate: 0.001
    weight_decay: 1.0e-6
    averaging: 0.995
data:
  class_path: retina_lightning.data.STARE
  init_args:
    patch_size: 64
    batch_size: 20
    patches_per_epoch: 15170
    warp: {degrees: 180, flip: true, share: 0.5}
trainer:
  max_epochs: 500
  check_val_every_n_epoch: 5
