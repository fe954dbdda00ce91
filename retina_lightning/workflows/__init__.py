"""From a config to a trained, tested or exported model."""
