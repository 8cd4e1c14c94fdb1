"""Results as JSON, Markdown, HTML and JUnit XML."""
