"""From results to tables, charts and the HTML page. Nothing is scored here."""
