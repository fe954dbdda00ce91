# Every segmenter at an equal ten minutes. The VGG ensemble is scored on a sample of pixels.
datasets: [chase, stare]
seeds: [0]
overrides: {trainer.max_time: "00:00:10:00", trainer.max_steps: -1, trainer.max_epochs: -1}
grids:
  - configs: [unet_chase, eamr_chase, fast_unet_chase, serr_chase, residual_attention_chase]
  - configs: [unet_chase, eamr_chase, fast_unet_chase]
    datasets: [chase]
    seeds: [1, 2]
  - configs: [vgg_three_depths]
    overrides: {test_sample: 0.1, data.batch_size: 2}
  - configs: [fuzzy_chase]
    overrides: {trainer.max_steps: 30}
