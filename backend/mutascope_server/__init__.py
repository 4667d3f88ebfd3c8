"""The server: takes in reports, job requests and webhooks, and gives out pages, a REST API and reviews."""
