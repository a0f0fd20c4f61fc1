"""Comparing time columns of different types."""

import polars as pl


def common_time_type(types: dict[str, pl.DataType]) -> pl.DataType:
    """The type in which all the described columns can be compared without loss."""
    dtypes = list(types.values())
    if all(dtype.is_numeric() for dtype in dtypes):
        return pl.Int64() if all(dtype.is_integer() for dtype in dtypes) else pl.Float64()
    if all(dtype == dtypes[0] for dtype in dtypes):
        return dtypes[0]
    described = ", ".join(f"{name} is {dtype}" for name, dtype in types.items())
    if not all(dtype.is_temporal() for dtype in dtypes):
        raise TypeError(
            f"times cannot be compared: {described}. Make dates of the numbers, as with "
            "pl.date(pl.col(...), 1, 1) for years."
        )
    zones = [zone_of(dtype) for dtype in dtypes]
    if any(zones) and not all(zones):
        raise TypeError(
            f"times with and without a time zone cannot be compared: {described}. "
            "Say which zone is meant, with .dt.replace_time_zone(...)."
        )
    units = {getattr(dtype, "time_unit", None) for dtype in dtypes}
    # Days follow the local clock, so a zone that names a place says more than UTC.
    zone = next((zone for zone in zones if zone != "UTC"), zones[0])
    return pl.Datetime("ns" if "ns" in units else "us", zone)


def zone_of(dtype: pl.DataType) -> str | None:
    return getattr(dtype, "time_zone", None)
