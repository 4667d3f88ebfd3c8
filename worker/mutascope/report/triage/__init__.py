"""What people have decided about survivors, and which mutants of a report that holds for."""
