from rebooking.imports.command import ImportCommand
from rebooking.imports.kinds import Hotels


class Command(ImportCommand):
    help = "Add or update hotels by id, from a CSV or XLSX file. All rows or none."
    kind = Hotels
