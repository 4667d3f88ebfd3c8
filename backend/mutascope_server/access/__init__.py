"""Who may do what: accounts, tokens, roles and the guards around them."""
