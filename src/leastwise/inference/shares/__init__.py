"""Shares of R²: what each variable adds, averaged over every order of adding the variables."""
