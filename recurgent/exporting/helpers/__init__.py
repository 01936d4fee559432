"""Code that Recurgent never runs itself: an export gets a copy of each definition that it needs.

These modules import only the standard library when they load. An export puts them in one namespace.
"""
