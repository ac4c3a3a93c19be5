"""Outliers: rows so far out that they distort the components, such as glitches or no-data values.

An outlier takes a component for itself, and leaves one too few for the sources. The far tail of a
real source looks the same, but does no harm. So far rows count as outliers only if a fit without
them finds sources that the fit with them lacks. Users know them as `wild_rows_`.

`precheck` clears most fits cheaply, `rule` says which rows lie too far out, and `search` tries such
rules until one of them mends the fit.
"""
