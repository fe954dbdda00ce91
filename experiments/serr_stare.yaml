# SERR-U-Net with its paper's recipe, less ESRGAN, whose weights you must supply: see
# serr_esrgan_stare.yaml. The paper gives neither the patch size nor the epochs.
note: Without the paper's ESRGAN step.
model:
  class_path: retina_lightning.tasks.Segmentation
  init_args:
    network:
      class_path: retina_lightning.networks.SERRUNet
    preparation:
      steps:
        - class_path: retina_lightning.imaging.GreenChannel
        - class_path: retina_lightning.imaging.CLAHE
        - class_path: retina_lightning.imaging.Standardise
        - class_path: retina_lightning.imaging.Normalise
        - class_path: retina_lightning.imaging.Gamma
          init_args: {exponent: 0.8}
        - class_path: retina_lightning.imaging.Standardise
    inference: {mixed_precision: true}
    loss:
      class_path: retina_lightning.tasks.Dice
    learning_rate: 0.001
    weight_decay: 1.0e-5
    averaging: 0.995
data:
  class_path: retina_lightning.data.STARE
  init_args:
    patch_size: 48
    batch_size: 25
    patches_per_epoch: 9500
    warp: {degrees: 180, share: 0.5}
trainer:
  max_epochs: 200
  check_val_every_n_epoch: 5
