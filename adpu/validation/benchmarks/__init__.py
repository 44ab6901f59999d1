"""Public suites on which the learner is checked against its paper and its rivals."""
