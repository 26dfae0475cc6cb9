from rebooking.imports.command import ImportCommand
from rebooking.imports.kinds import Bookings


class Command(ImportCommand):
    help = "Add or update bookings by id, from a CSV or XLSX file. All rows or none."
    kind = Bookings
