"""What every network shares: the training loop, the backbones, and what they are shown."""
