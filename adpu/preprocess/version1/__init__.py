"""Template fitting and brightness measures, with which models of configs 1 and 2 were fitted.

They score with these and nothing else, so the numbers that this package gives must not change.
"""
