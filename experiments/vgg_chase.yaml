# The 21-net VGG ensemble with its paper's recipe. A 192 px patch holds 225 training pixels with
# their context, so a batch has 2,250. An epoch is about one pass of one member over the pixels,
# and the members take turns, so 210 epochs give each its ten.
model:
  class_path: retina_lightning.tasks.Voting
  init_args:
    network:
      class_path: retina_lightning.networks.VGGEnsemble
      init_args:
        depths: [2, 4, 7]
        patch_sizes: [25, 27, 29, 31, 33, 35, 37]
    inference: {window: 32, overlap: 0, mixed_precision: true}
    validation_sample: 0.02
    # The paper's constant 0.01 is in ablations/vgg_paper_rate.yaml.
    learning_rate: 0.0002
    schedule: linear
    warmup: 0.03
data:
  class_path: retina_lightning.data.CHASEDB1
  init_args:
    patch_size: 192
    batch_size: 10
    patches_per_epoch: 68000
trainer:
  max_epochs: 210
  check_val_every_n_epoch: 21
