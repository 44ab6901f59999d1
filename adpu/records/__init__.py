"""From tables, codes and dates to checked facts about people."""
