"""Charts, as matplotlib figures. Importing one loads matplotlib."""
