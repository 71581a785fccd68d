"""Results for people: wording, the terminal, charts and pages."""
