"""Makes a Debian package from a wheel, for the wheel's processor, on any PC."""
