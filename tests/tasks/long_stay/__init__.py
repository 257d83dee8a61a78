"""A toy task, the example in docs/extending.md: which ICU stays will last over 48 hours?"""
