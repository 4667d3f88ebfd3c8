"""Each slot's own view of the project, through which nothing of the user's can be changed."""
