configs: [gofed_deepdrid, gofed_untuned, gofed_no_vae]
seeds: [0, 1, 2]
