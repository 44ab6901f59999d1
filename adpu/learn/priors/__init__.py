"""Estimators of the class prior."""
