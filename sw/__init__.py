"""The host: readers, compiler, driver, pipeline, training and the command line."""
