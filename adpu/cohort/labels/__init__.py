"""Reading label tables, and what their rows say of a person."""
