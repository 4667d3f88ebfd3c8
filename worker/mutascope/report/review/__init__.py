"""What a reviewer should know of a change: its new survivors and regressions, and whether the gates hold."""
