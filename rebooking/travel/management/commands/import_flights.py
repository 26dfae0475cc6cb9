from rebooking.imports.command import ImportCommand
from rebooking.imports.kinds import Flights


class Command(ImportCommand):
    help = "Add or update flights by id, from a CSV or XLSX file. All rows or none."
    kind = Flights
