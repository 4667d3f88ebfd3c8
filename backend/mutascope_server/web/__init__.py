"""What all pages and API routes share.

It holds the guards, the middleware, the error handlers, the Jinja environment, and the helpers for forms,
paging and JSON bodies.
"""
