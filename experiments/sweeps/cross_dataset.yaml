# Train on each dataset, and test on the others' test splits as well.
configs: [fast_unet_chase, fast_unet_stare, fast_unet_hrf]
test_on: [chase, stare, hrf]
