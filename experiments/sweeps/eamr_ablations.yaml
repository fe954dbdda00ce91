configs: [eamr_residual_unet, eamr_attention, eamr_chase]
seeds: [0, 1, 2]
