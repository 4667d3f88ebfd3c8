"""Pull requests, from a forge's event to the review that goes back."""
