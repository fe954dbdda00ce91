# Every paper's main table, at its full recipe and on its own splits. This needs a GPU.
configs:
  [eamr_drive, eamr_stare, eamr_chase, residual_attention_drive, residual_attention_stare,
   serr_drive, serr_stare, vgg_drive, vgg_chase, gofed_kaggle]
