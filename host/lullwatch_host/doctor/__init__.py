"""The checks of `lullwatch doctor`. Each yields findings, and each problem has its fix."""
