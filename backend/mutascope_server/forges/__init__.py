"""GitHub and GitLab: their events in, and comments and checks out."""
