"""Turns a captured call and its recorded results into Python source: literals, a script and assertions."""
