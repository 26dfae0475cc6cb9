"""An operator's flights, hotels and bookings, from CSV, XLSX or JSON: all rows or none.

A file is read (`tables`, `workbook`, `pushes`), its cells are parsed (`cells`, `times`), and its
rows are checked (`kinds`) into temporary tables (`staging`). Only then does `loading` take a lock.
"""
