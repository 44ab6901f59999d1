"""Figures and pages. Computes no metric of its own."""
