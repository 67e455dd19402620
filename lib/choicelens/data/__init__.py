"""ChoiceData, and reading tables and pictures into it."""
