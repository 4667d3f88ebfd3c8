"""What each step of a job writes to the database: the plan, the shards' results, the finish and the fix.

Workers call these functions while they hold a claim.
"""
