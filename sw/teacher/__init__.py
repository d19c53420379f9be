"""A large pretrained network that learns the classes of data sets, and labels other footage."""
