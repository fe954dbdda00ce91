configs: [serr_unet, serr_recurrent, serr_se_residual, serr_recurrent_residual, serr_stare]
seeds: [0, 1, 2]
