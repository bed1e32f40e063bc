"""Add-Del selection of small, stable models (Tokmakova and Strijov, 2014)."""
