"""A dongle on another machine, behind an rtl_tcp server."""
