"""What commands show: tables, live views, plots and JSON."""
