"""The mixed logit: tastes that differ between people, fitted by simulated likelihood."""
