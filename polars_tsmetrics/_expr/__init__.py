"""The machinery behind the expressions: views, windows, typed columns and argument checks."""
