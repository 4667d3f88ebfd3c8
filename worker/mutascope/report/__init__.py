"""The report: what the engine writes and the server stores."""
