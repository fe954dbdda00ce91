# Every segmenter at an equal ten minutes. The VGG ensemble is scored on a sample of pixels.
seeds: [0]
overrides: {trainer.max_time: "00:00:10:00", trainer.max_steps: -1, trainer.max_epochs: -1}
grids:
  - configs: [unet_chase, eamr_chase, fast_unet_chase]
    seeds: [0, 1, 2]
  - configs: [serr_chase, residual_attention_chase]
  - configs: [unet_stare, eamr_stare, fast_unet_stare, serr_stare, residual_attention_stare]
    overrides: {data.split: 10-10}
  - configs: [vgg_three_depths]
    datasets: [chase, stare]
    overrides: {test_sample: 0.1, data.batch_size: 2}
  - configs: [fuzzy_chase, fuzzy_stare]
    overrides: {trainer.max_steps: 30}
