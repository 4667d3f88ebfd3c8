"""The processes that fork a test run at the engine's request, and the swap that puts a mutant into a fork."""
