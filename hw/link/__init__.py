"""A reliable pipe for the accelerator's words, over packets that may be lost or damaged."""
