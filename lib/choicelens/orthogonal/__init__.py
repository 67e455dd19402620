"""The default estimator's statistics: from readers' `r` and `m` to coefficients. No torch."""
