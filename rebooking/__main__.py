import os
import sys

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "rebooking.settings")
    try:
        django.setup()
    except ImproperlyConfigured as error:
        sys.exit(f"Cannot start. {error}")
    execute_from_command_line()


if __name__ == "__main__":
    main()
