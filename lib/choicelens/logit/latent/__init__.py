"""The latent class logit: people of a few kinds, each with tastes of its own."""
