"""Multinomial and nested logit by exact maximum likelihood."""
