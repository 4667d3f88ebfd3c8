"""Changes to triage, as pages and the API ask for them."""
