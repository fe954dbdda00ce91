"""One module per verb: arguments in, text out."""
