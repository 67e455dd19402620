"""From a formula to the numbers that a model is fitted on."""
