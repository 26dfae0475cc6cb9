#!/usr/bin/env python
from rebooking.__main__ import main

if __name__ == "__main__":
    main()
