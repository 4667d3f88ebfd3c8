"""What all pages and API routes share: access checks, middleware, error handlers, forms and paging.

A request comes in through `middleware` and `guards`, and a page goes out through `rendering`.
"""
