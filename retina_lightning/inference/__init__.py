"""From a photograph to a result, with any network and without torch."""
