"""Jobs as the database holds them. Web servers and workers both go through these modules."""
