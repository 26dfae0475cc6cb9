"""An operator's flights, hotels and bookings, from CSV or XLSX: all rows or none.

A file is read (`tables`, `workbook`), its cells are parsed (`cells`, `times`), and its rows are
checked (`kinds`) into temporary tables (`staging`). Only then does `loading` lock anything.
"""
