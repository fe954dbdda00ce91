# With the ESRGAN step. Put its weights in the working folder, or change the path.
extends: serr_stare.yaml
note: null
model:
  init_args:
    preparation:
      steps:
        - class_path: retina_lightning.networks.ESRGAN
          init_args: {weights: RRDB_ESRGAN_x4.pth}
        - class_path: retina_lightning.imaging.GreenChannel
        - class_path: retina_lightning.imaging.CLAHE
        - class_path: retina_lightning.imaging.Standardise
        - class_path: retina_lightning.imaging.Normalise
        - class_path: retina_lightning.imaging.Gamma
          init_args: {exponent: 0.8}
        - class_path: retina_lightning.imaging.Standardise
