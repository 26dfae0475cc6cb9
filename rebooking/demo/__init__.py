"""Made-up travellers and staff, for trying the product."""
